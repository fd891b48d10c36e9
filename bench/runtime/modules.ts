// Lays out each Worker's modules in a scratch folder that lasts for one run.
import { cpSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "esbuild";

const BENCH = join(import.meta.dirname, "..");
export const BATON_BUILD = process.env.BATON_BUILD ?? join(BENCH, "../build");

export const scratch = mkdtempSync(join(tmpdir(), "baton-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 }));

const PROBED_ENTRY = `import { watchObjects } from "./probe.js";
import * as worker from "./index.js";
watchObjects(worker);
export { Probe, probe } from "./probe.js";
export * from "./index.js";
export { default } from "./index.js";
`;

async function bundle(source: string, outfile: string): Promise<void> {
  await build({
    entryPoints: [join(BENCH, source)],
    outfile,
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2024",
    platform: "node",
    conditions: ["workerd", "worker", "browser"],
    mainFields: ["browser", "module", "main"],
    external: ["cloudflare:*"],
    define: { "process.env.NODE_ENV": '"production"' },
    logLevel: "error",
  });
}

/** Returns the folder that holds `source` as index.js, and the names of its wasm modules. */
export async function prepareModules(source: string): Promise<{ folder: string; wasm: string[] }> {
  const folder = join(scratch, source);
  if (!existsSync(folder)) {
    // A copy, so that a build during the run changes nothing.
    if (source === "baton") cpSync(BATON_BUILD, folder, { recursive: true });
    else await bundle(`peers/${source}.ts`, join(folder, "index.js"));
    for (const name of ["probe", "rate-limiter", "email"]) {
      await bundle(`in-workerd/${name}.ts`, join(folder, `${name}.js`));
    }
    writeFileSync(join(folder, "probed.js"), PROBED_ENTRY);
  }
  return { folder, wasm: readdirSync(folder).filter((name) => name.endsWith(".wasm")) };
}
