// One workerd process that runs one Worker.
import { spawn } from "node:child_process";
import { closeSync, mkdtempSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { now } from "../clock.ts";
import type { Deployment } from "../workers.ts";
import { workerdConfig } from "./config.ts";
import { prepareModules, scratch } from "./modules.ts";

// The binary that the tests run, through Miniflare.
export const workerd: { default: string; version: string } = createRequire(import.meta.resolve("miniflare"))(
  "workerd",
);

export type Instruments = {
  probe?: boolean;
  inspector?: boolean;
  /** The probe delays each request to a ledger by this much. */
  ledgerDelayMs?: number;
};

export type Runtime = {
  pid: number;
  spawnedAt: number;
  /** Host and port of `http`, and of `probe` and `inspector` if they were asked for. */
  hosts: Record<string, string>;
  logTail(): string;
  stop(): void;
};

const running = new Set<() => void>();
process.prependListener("exit", () => running.forEach((stop) => stop()));

export async function startWorkerd(
  deployment: Deployment,
  backendUrl: string,
  { probe = false, inspector = false, ledgerDelayMs }: Instruments,
): Promise<Runtime> {
  const { folder, wasm } = await prepareModules(deployment.source);
  const config = join(folder, "config.capnp");
  writeFileSync(config, workerdConfig(deployment, { backendUrl, wasm, probed: probe, ledgerDelayMs }));
  const storage = mkdtempSync(join(scratch, "storage-"));
  // Every Worker logs what it does by default, to a file that nobody reads while it runs.
  const logPath = join(storage, "log");
  const log = openSync(logPath, "w");
  const flags = ["--experimental", "--control-fd=3", `--directory-path=storage=${storage}`];
  if (inspector) flags.push("--inspector-addr=127.0.0.1:0");

  const spawnedAt = now();
  const child = spawn(workerd.default, ["serve", config, ...flags], { stdio: ["ignore", log, log, "pipe"] });
  closeSync(log);
  const logTail = (): string => readFileSync(logPath, "utf8").slice(-1500).trim();
  function stop(): void {
    running.delete(stop);
    child.kill("SIGKILL");
  }
  running.add(stop);

  const hosts: Record<string, string> = {};
  for await (const line of createInterface(child.stdio[3] as Readable)) {
    const { event, socket, port } = JSON.parse(line);
    if (!port) continue;
    hosts[event === "listen-inspector" ? "inspector" : socket] = `127.0.0.1:${port}`;
    if (child.pid && Object.keys(hosts).length === 1 + Number(probe) + Number(inspector)) {
      return { pid: child.pid, spawnedAt, hosts, logTail, stop };
    }
  }
  throw new Error(`workerd did not start: ${logTail()}`);
}
