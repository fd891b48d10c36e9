// Runs inside workerd, around the built Worker. It patches the bindings' prototypes, which reaches
// the Durable Objects too and leaves each binding the class that the Worker expects.
import { env } from "cloudflare:workers";

export * from "./index.js";
export { default } from "./index.js";

if (env.HARNESS_KV) {
  const namespace = Object.getPrototypeOf(env.POINTERS);
  for (const operation of ["get", "getWithMetadata", "list", "put", "delete"]) {
    const real = namespace[operation];
    namespace[operation] = async function (...args) {
      const body = JSON.stringify({ operation, key: operation === "list" ? undefined : args[0] });
      const verdict = await (
        await env.HARNESS_KV.fetch("http://127.0.0.1/", { method: "POST", body })
      ).json();
      if (verdict.error) throw new Error(verdict.error);
      return real.apply(verdict.stale ? env.HARNESS_STALE_KV : this, args);
    };
  }
}

if (env.HARNESS_ANALYTICS) {
  const dataset = env[env.HARNESS_ANALYTICS];
  dataset.writeDataPoint = (point) => console.log(`data point: ${JSON.stringify(point)}`);
}

if (env.HARNESS_OBJECTS) {
  const namespace = Object.getPrototypeOf(env.CONVERSATIONS);
  const { getByName } = namespace;
  namespace.getByName = function (name) {
    const stub = getByName.call(this, name);
    return { fetch: (url, init) => deliver(stub, url, init, name.includes(":")) };
  };
}

async function deliver(stub, url, init, mayFault) {
  console.log(`object request: ${JSON.stringify({ url, headers: [...new Headers(init.headers)] })}`);
  const isStream = init.body instanceof ReadableStream;
  // The runtime hides a lost delivery by retrying it, which it cannot do with a stream.
  if (mayFault && env.HARNESS_OBJECTS === "lost once" && isStream)
    throw new Error("Network connection lost.");
  if (mayFault && env.HARNESS_OBJECTS === "delivered twice" && !isStream) {
    await (await stub.fetch(url, init)).body?.cancel();
  }
  return stub.fetch(url, init);
}
