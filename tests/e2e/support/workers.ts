// The Workers that a test runs, as Miniflare's configuration.
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import type { Json, MiniflareWorkerConfig, Request, Response as WorkerResponse } from "miniflare";
import { parse } from "smol-toml";
import type { KvOperation, KvReferee } from "./kv-faults.ts";
import type { ObjectWatch } from "./object-watch.ts";
import { withMemoryLimit } from "./wasm-limit.ts";

/** A variable that is `undefined` is left unset. */
export type Vars = Record<string, Json | undefined>;

export interface WorkerOptions {
  /** Binds the rate limiters of wrangler.toml. An object gives their limits by name. */
  rateLimits?: boolean | Record<string, number>;
  /** By binding name: a handler, or the path of a Worker's source, such as `LOG_SERVICE`. */
  services?: Record<string, string | Handler>;
  /** The name to bind an Analytics Engine dataset under. */
  analytics?: string;
  /** Serves dist/www, or the given folder. */
  assets?: boolean | string;
  /** Needed for `setKvFaults` and `kvOperations`. */
  faultyKv?: boolean;
  /** Logs each request to a conversation's object, and can lose its first delivery or make a second. */
  objectRequests?: "watched" | "lost once" | "delivered twice";
  /** Is told of all that objects do, and can hold or fail the requests to ledgers. */
  watch?: ObjectWatch;
  /** The folder that holds the Worker. Default: build/. */
  build?: string;
  /** The wasm traps if its memory would pass this. Default: 96, which leaves JavaScript the rest of an isolate. */
  wasmLimitMb?: number;
}

interface WranglerConfig {
  name: string;
  compatibility_date: string;
  compatibility_flags?: string[];
  assets: { directory: string; run_worker_first?: boolean | string[] };
  exports: MiniflareWorkerConfig["exports"];
  durable_objects: { bindings: { name: string; class_name: string }[] };
  kv_namespaces: { binding: string }[];
  ratelimits: { name: string; namespace_id: string; simple: { limit: number; period: 10 | 60 } }[];
  vars: Vars;
}

type Handler = (request: Request) => Response | Promise<Response>;
type Env = NonNullable<MiniflareWorkerConfig["env"]>;
type Modules = NonNullable<MiniflareWorkerConfig["manifest"]>["modules"];

function inProject(path: string): string {
  return fileURLToPath(new URL(`../../../${path}`, import.meta.url));
}

/** Through JSON, since the parser's tables have no prototype. */
export function parseConfig(toml: string): WranglerConfig {
  return JSON.parse(JSON.stringify(parse(toml)));
}

const wrangler = parseConfig(readFileSync(inProject("wrangler.toml"), "utf8"));
const compatibility = {
  compatibilityDate: wrangler.compatibility_date,
  compatibilityFlags: wrangler.compatibility_flags,
};

/** The example agent and its tool, which need `services: { LOGS: LOG_SERVICE }`. */
export const SHIPPED_VARS = wrangler.vars;
export const LOG_SERVICE = inProject("examples/log-service/index.ts");
export const STALE_KV = "HARNESS_STALE_KV";

/** Takes its own copy of the build, so that a rebuild cannot change a test halfway. */
export function prepareWorkers(
  options: WorkerOptions,
  scratch: string,
  referee: KvReferee,
): (vars: Vars) => MiniflareWorkerConfig[] {
  const modules = readModules(options.build ?? inProject("build"), options.wasmLimitMb ?? 96);
  const entries = entryModules(options);
  for (const name of entries) {
    modules[name] = { type: "esm", contents: readFileSync(new URL(name, import.meta.url), "utf8") };
  }
  const manifest = { mainModule: entries[0] ?? "index.js", modules };
  const assets = options.assets ? copyAssets(options.assets, join(scratch, "assets")) : undefined;
  const bindings = { ...storageBindings(), ...optionalBindings(options, referee) };
  const services = Object.entries(options.services ?? {}).flatMap(([name, source]) =>
    typeof source === "string" ? [serviceWorker(name, source)] : [],
  );
  const { name, exports } = wrangler;
  return (vars) => [
    { name, ...compatibility, manifest, exports, assets, env: { ...varBindings(vars), ...bindings } },
    ...services,
  ];
}

/** Each of these wraps the next, and the last wraps the build. */
function entryModules({ watch, faultyKv, analytics, objectRequests }: WorkerOptions): string[] {
  if (watch) return ["watched-entry.js", "instrumented-entry.js"];
  return faultyKv || analytics || objectRequests ? ["instrumented-entry.js"] : [];
}

function readModules(folder: string, wasmLimitMb: number): Modules {
  const modules: Modules = {
    "index.js": { type: "esm", contents: readFileSync(join(folder, "index.js"), "utf8") },
  };
  for (const name of readdirSync(folder).filter((file) => file.endsWith(".wasm"))) {
    modules[name] = {
      type: "wasm",
      contents: withMemoryLimit(readFileSync(join(folder, name)), wasmLimitMb),
    };
  }
  return modules;
}

function copyAssets(source: true | string, directory: string): MiniflareWorkerConfig["assets"] {
  cpSync(source === true ? inProject(wrangler.assets.directory) : source, directory, { recursive: true });
  return { directory, hasUserWorker: true, runWorkerFirst: wrangler.assets.run_worker_first };
}

function serviceWorker(name: string, source: string): MiniflareWorkerConfig {
  const { outputFiles } = buildSync({ entryPoints: [source], bundle: true, format: "esm", write: false });
  const modules: Modules = { "index.js": { type: "esm", contents: outputFiles[0]?.text ?? "" } };
  return { name, ...compatibility, manifest: { mainModule: "index.js", modules } };
}

function varBindings(vars: Vars): Env {
  const env: Env = {};
  for (const [name, value] of Object.entries(vars)) {
    if (value !== undefined)
      env[name] = typeof value === "string" ? { type: "text", value } : { type: "json", value };
  }
  return env;
}

function storageBindings(): Env {
  const env: Env = {};
  for (const { name, class_name } of wrangler.durable_objects.bindings) {
    env[name] = { type: "durable-object", worker: wrangler.name, exportName: class_name };
  }
  for (const { binding } of wrangler.kv_namespaces) env[binding] = { type: "kv", id: binding };
  return env;
}

function optionalBindings(
  { rateLimits, services, analytics, faultyKv, objectRequests, watch }: WorkerOptions,
  referee: KvReferee,
): Env {
  const env: Env = {};
  for (const { name, namespace_id, simple } of rateLimits ? wrangler.ratelimits : []) {
    const limit = (typeof rateLimits === "object" ? rateLimits[name] : undefined) ?? simple.limit;
    env[name] = { type: "rate-limit", namespace: namespace_id, simple: { ...simple, limit } };
  }
  for (const [name, service] of Object.entries(services ?? {})) {
    env[name] = typeof service === "string" ? { type: "worker", worker: name } : fetcherBinding(service);
  }
  if (analytics) {
    env[analytics] = { type: "analytics-engine-dataset", name: "baton" };
    env.HARNESS_ANALYTICS = { type: "text", value: analytics };
  }
  if (objectRequests) env.HARNESS_OBJECTS = { type: "text", value: objectRequests };
  if (watch) {
    env.HARNESS_LEDGERS = fetcherBinding(async (request) =>
      Response.json(await watch.judge(await request.text())),
    );
  }
  if (faultyKv) {
    const handler = async (request: Request) =>
      Response.json(await referee.judge((await request.json()) as KvOperation));
    env.HARNESS_KV = fetcherBinding(handler);
    env[STALE_KV] = { type: "kv", id: STALE_KV };
  }
  return env;
}

function fetcherBinding(handler: Handler): Env[string] {
  // Miniflare's types ask for its own Response class, but it takes the global one too.
  return { type: "fetcher", handler: handler as unknown as () => WorkerResponse };
}
