// Loaded ahead of a Worker, in its isolate, to count rows, requests and wasm memory. Never in a CPU run.
import { DurableObject } from "cloudflare:workers";
import { objectRequests } from "./objects.ts";

export { watchObjects } from "./objects.ts";

const memories: WebAssembly.Memory[] = [];
const cursors: { rowsWritten: number }[] = [];
/** When each object's alarm was last set to ring, by its storage. */
const alarms = new Map<unknown, number>();
let keyRows = 0;

WebAssembly.Instance = new Proxy(WebAssembly.Instance, {
  construct(target, parameters) {
    const instance: WebAssembly.Instance = Reflect.construct(target, parameters);
    memories.push(...Object.values(instance.exports).filter((value) => value instanceof WebAssembly.Memory));
    return instance;
  },
});

function observe(
  sample: object,
  method: string,
  seen: (first: unknown, result: unknown, receiver: unknown) => void,
): void {
  const prototype = Object.getPrototypeOf(sample);
  prototype[method] = new Proxy(prototype[method], {
    apply(target, receiver, parameters) {
      const result = Reflect.apply(target, receiver, parameters);
      seen(parameters[0], result, receiver);
      return result;
    },
  });
}

function countKeys(keys: unknown): void {
  keyRows += typeof keys === "string" ? 1 : Object.keys(keys as object).length;
}

function countAlarm(time: unknown, _: unknown, storage: unknown): void {
  keyRows++;
  alarms.set(storage, Number(time ?? 0));
}

/** Every object in an isolate shares the storage prototypes, so this one can watch all the others. */
export class Probe extends DurableObject {
  constructor(ctx: DurableObjectState, env: Cloudflare.Env) {
    super(ctx, env);
    for (const method of ["put", "delete"]) {
      observe(ctx.storage, method, countKeys);
      observe(ctx.storage.kv, method, countKeys);
    }
    for (const method of ["setAlarm", "deleteAlarm"]) observe(ctx.storage, method, countAlarm);
    observe(ctx.storage.sql, "exec", (_, cursor) => cursors.push(cursor as { rowsWritten: number }));
  }

  override fetch(): Response {
    return Response.json({
      rows: cursors.reduce((sum, cursor) => sum + cursor.rowsWritten, keyRows),
      objectRequests,
      alarms: [...alarms.values()].filter((time) => time > Date.now()),
      wasmBytes: memories.reduce((sum, memory) => sum + memory.buffer.byteLength, 0),
    });
  }
}

export const probe = {
  fetch: (request: Request, env: { PROBE: DurableObjectNamespace }): Promise<Response> =>
    env.PROBE.getByName("probe").fetch(request),
};
