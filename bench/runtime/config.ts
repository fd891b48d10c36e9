// workerd's configuration for one Worker alone. Miniflare would put its own Workers in the same process:
// one on every outgoing fetch, and SQLite-backed stand-ins for KV and rate limits, none of which is billed.
import type { Deployment } from "../workers.ts";

const COMPATIBILITY_DATE = "2026-12-01";

export type Setting = { backendUrl: string; wasm: string[]; probed: boolean; ledgerDelayMs?: number };

const quote = JSON.stringify;

function bindings(
  deployment: Deployment,
  objects: Record<string, string>,
  { backendUrl, ledgerDelayMs }: Setting,
): string[] {
  const vars = {
    OPENAI_BASE_URL: `${backendUrl}/v1`,
    OPENAI_API_KEY: "sk-loopback",
    ...(ledgerDelayMs && { BENCH_LEDGER_DELAY_MS: String(ledgerDelayMs) }),
    ...deployment.vars(`${backendUrl}/lookup`),
  };
  const limiter = `(moduleName = "bench:rate-limiter", innerBindings = [(name = "counter", service = "counter")])`;
  return [
    ...Object.entries(vars).map(([name, value]: [string, string | object]) =>
      typeof value === "string" ? [name, `text = ${quote(value)}`] : [name, `json = ${quote(quote(value))}`],
    ),
    ...Object.entries(objects).map(([name, type]) => [name, `durableObjectNamespace = "${type}"`]),
    ...(deployment.kv ?? []).map((name) => [name, `kvNamespace = "kv"`]),
    ...(deployment.rateLimiters ?? []).map((name) => [name, `wrapped = ${limiter}`]),
  ].map(([name, value]) => `(name = "${name}", ${value})`);
}

export function workerdConfig(deployment: Deployment, setting: Setting): string {
  const { backendUrl, wasm, probed } = setting;
  const objects = { ...deployment.objects, ...(probed && { PROBE: "Probe" }) };
  const scripts = probed ? ["probed.js", "probe.js", "index.js"] : ["index.js"];
  const modules = [
    ...scripts.map((name) => `(name = "${name}", esModule = embed "${name}")`),
    ...wasm.map((name) => `(name = "${name}", wasm = embed "${name}")`),
  ];
  // Eviction would close one round's databases in the middle of a later round.
  const namespaces = Object.values(objects).map(
    (type) => `(className = "${type}", uniqueKey = "${type}", enableSql = true, preventEviction = true)`,
  );
  const backend = new URL(backendUrl).host;
  const probeSocket = `(name = "probe", address = "127.0.0.1:0", service = (name = "main", entrypoint = "probe"))`;
  return `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [
    (name = "main", worker = (
      modules = [${modules}],
      compatibilityDate = "${COMPATIBILITY_DATE}",
      bindings = [${bindings(deployment, objects, setting)}],
      durableObjectNamespaces = [${namespaces}],
      durableObjectStorage = (localDisk = "storage"),
    )),
    (name = "storage", disk = (writable = true)),
    (name = "internet", network = (allow = ["127.0.0.1/32"])),
    (name = "counter", external = (address = "${backend}", http = ())),
    (name = "kv", external = (address = "${backend}", http = (
      injectRequestHeaders = [(name = "bench-service", value = "kv")],
    ))),
  ],
  sockets = [(name = "http", address = "127.0.0.1:0", service = "main"), ${probed ? probeSocket : ""}],
  extensions = [(modules = [
    (name = "bench:rate-limiter", internal = true, esModule = embed "rate-limiter.js"),
    (name = "cloudflare-internal:email", internal = true, esModule = embed "email.js"),
  ])],
);
`;
}
