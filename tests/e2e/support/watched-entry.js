// Runs inside workerd, around the built Worker. It logs what each object does that Cloudflare bills,
// and lets object-watch.ts decide how each request to a ledger goes.
import { env } from "cloudflare:workers";
import * as built from "./instrumented-entry.js";

export * from "./instrumented-entry.js";
export { default } from "./instrumented-entry.js";

const note = (work) => console.log(`object work: ${JSON.stringify(work)}`);
const objectOfStorage = new WeakMap();

function observe(sample, method, seen) {
  const prototype = Object.getPrototypeOf(sample);
  const real = prototype[method];
  prototype[method] = function (...args) {
    const result = real.apply(this, args);
    seen(args[0], result, this);
    return result;
  };
}

/** Every object in an isolate shares these prototypes, so the first object's storage stands for all. */
function watchRows(storage) {
  for (const method of ["put", "delete"]) {
    const noteKeys = (keys) => {
      const names = typeof keys === "string" || Array.isArray(keys) ? [keys].flat() : Object.keys(keys);
      note({ what: `${method} ${names}`, rows: names.length });
    };
    observe(storage, method, noteKeys);
    observe(storage.kv, method, noteKeys);
  }
  for (const what of ["setAlarm", "deleteAlarm"]) {
    observe(storage, what, (_, __, own) => note({ what, object: objectOfStorage.get(own), rows: 1 }));
  }
  observe(storage.sql, "exec", (query, { rowsWritten }) => {
    if (rowsWritten > 0) note({ what: query, rows: rowsWritten });
  });
}

let rowsAreWatched = false;

function watched(Class, kind) {
  return class {
    constructor(ctx, bindings) {
      if (!rowsAreWatched) watchRows(ctx.storage);
      rowsAreWatched = true;
      this.name = `${kind} ${ctx.id.name ?? ctx.id}`;
      objectOfStorage.set(ctx.storage, this.name);
      this.inner = new Class(ctx, bindings);
    }

    fetch(request) {
      note({ what: "fetch", object: this.name, requests: 1 });
      return this.inner.fetch(request);
    }

    alarm(info) {
      note({ what: "alarm", object: this.name, requests: 1 });
      return this.inner.alarm(info);
    }
  };
}

export const Conversation = watched(built.Conversation, "conversation");
export const Ledger = watched(built.Ledger, "ledger");

// Both bindings share one prototype, so a ledger is known by the id that its name gives.
const namespace = Object.getPrototypeOf(env.LEDGERS);
const { getByName } = namespace;
namespace.getByName = function (name) {
  const stub = getByName.call(this, name);
  if (!this.idFromName(name).equals(env.LEDGERS.idFromName(name))) return stub;
  return {
    async fetch(...args) {
      const verdict = await env.HARNESS_LEDGERS.fetch("http://127.0.0.1/", { method: "POST", body: name });
      if ((await verdict.json()).down) throw new Error("Network connection lost.");
      return stub.fetch(...args);
    },
  };
};
