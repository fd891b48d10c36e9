// What the simulator's own tests share.
import type { TestContext } from "node:test";
import { Client } from "../e2e/support/client.ts";
import type { Json } from "../e2e/support/event-stream.ts";
import { startSimulator, type Settings, type Simulator } from "./index.ts";

export const MODEL = "any-model";

export function connect(t: TestContext, simulator: Pick<Simulator, "url" | "stop">, key = "key-1") {
  t.after(() => simulator.stop());
  const client = new Client(simulator.url, key);
  const post = (body: object) => client.post("/responses", { model: MODEL, ...body });
  const open = (body: object = {}) =>
    client.stream("POST", "/responses", { body: { model: MODEL, input: "Hi", stream: true, ...body } });
  return {
    simulator,
    client,
    post,
    open,
    create: async (body: object = {}): Promise<Json> => (await post({ input: "Hi", ...body })).body,
    stream: async (body?: object) => (await open(body)).collect(),
    chat: (body: object) => client.post("/chat/completions", { model: MODEL, ...body }),
  };
}

export async function simulate(t: TestContext, settings?: Settings) {
  return connect(t, await startSimulator(settings));
}

export function said(response: Json): string {
  return response.output.at(-1).content[0].text;
}

export function user(content: string) {
  return { role: "user", content };
}

export function outputFor(call: Json, output = "done") {
  return { type: "function_call_output", call_id: call.call_id, output };
}
