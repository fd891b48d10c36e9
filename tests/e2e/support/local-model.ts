// A real model on loopback: llama.cpp with a very small model, which answers both APIs.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { serveOnLoopback } from "../../../cli/demo/loopback.ts";
import { sharedPath } from "./shared.ts";

const SCRIPT = sharedPath("tools/local-model");
/** The first start downloads the server and the model. */
const START_TIMEOUT_MS = 9 * 60_000;

/** For a test's `skip` option. */
export const LOCAL_MODEL_MISSING = SCRIPT ? false : "../shared/tools/local-model is missing";

export interface LocalModel extends AsyncDisposable {
  /** The base URL, ending in `/v1`. */
  url: string;
  model: string;
  stop(): Promise<void>;
}

/** With `tools`, it serves a larger and much slower model, which can call them. */
export async function startLocalModel({ tools = false } = {}): Promise<LocalModel> {
  if (!SCRIPT) throw new Error(String(LOCAL_MODEL_MISSING));
  const placeholder = await serveOnLoopback(() => undefined);
  const { origin } = placeholder;
  await placeholder.stop();

  // Two test files must not install at once, nor share two cores between two models.
  const command = ["--no-fork", SCRIPT, SCRIPT, new URL(origin).port, ...(tools ? ["--tools"] : [])];
  // The download's HTTP library overflows on a timeout of many days, which is how a slow mirror may be allowed for.
  const etagTimeout = Math.min(Number(process.env.HF_HUB_ETAG_TIMEOUT ?? 10), START_TIMEOUT_MS / 1000);
  const env = { ...process.env, HF_HUB_ETAG_TIMEOUT: String(etagTimeout) };
  const child = spawn("flock", command, { env, stdio: ["ignore", "ignore", "pipe"] });
  let output = "";
  child.stderr.on("data", (chunk: Buffer) => (output = (output + chunk.toString()).slice(-4000)));
  await once(child, "spawn");
  const exited = once(child, "exit");
  const stop = async (): Promise<void> => {
    child.kill("SIGKILL");
    await exited;
  };

  const deadline = Date.now() + START_TIMEOUT_MS;
  while (!(await fetch(`${origin}/health`).catch(() => undefined))?.ok) {
    if (child.exitCode !== null || child.signalCode !== null || Date.now() > deadline) {
      await stop();
      throw new Error(`The local model did not start:\n${output}`);
    }
    await sleep(200);
  }
  return { url: `${origin}/v1`, model: "smollm2", stop, [Symbol.asyncDispose]: stop };
}
