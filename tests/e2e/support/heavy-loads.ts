// Inputs that each once took more memory than an isolate has. Every load checks its own outcome.
import assert from "node:assert/strict";
import { once } from "node:events";
import { request, type ClientRequest } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { Gate } from "../../upstream/index.ts";
import type { BatonOptions } from "./baton.ts";
import type { Json } from "./event-stream.ts";
import { eventually } from "./eventually.ts";
import { assertRefused } from "./readings.ts";
import type { Stage } from "./stage.ts";
import { mintToken } from "./tokens.ts";
import { partsOf } from "./use-chat.ts";

export const [KB, MB] = [2 ** 10, 2 ** 20];
const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));
const filled = (item: string, bytes: number) =>
  `[${`${item},`.repeat(bytes / (item.length + 1) - 1)}${item}]`;

const operation = (op: string) => ({
  type: "object",
  properties: { args: { type: "array", items: { $ref: "#/$defs/filter" } }, op: { const: op } },
  required: ["op", "args"],
});
const comparison = { type: "object", properties: { field: { type: "string" } }, required: ["field"] };
const FILTER_SCHEMA = {
  type: "object",
  properties: { where: { $ref: "#/$defs/filter" } },
  $defs: { filter: { anyOf: [...["and", "or", "not"].map(operation), comparison] } },
};

export function nestedFilter(levels: number, leaf: Json): Json {
  return { where: times(levels, () => "not").reduce((inner, op) => ({ op, args: [inner] }), leaf) };
}

export function heavyOptions(url: string): BatonOptions {
  const anything = { type: "object", additionalProperties: true };
  return {
    // Checking hundreds of megabytes against the API's schemas would only take time.
    checkRequests: false,
    vars: {
      AGENT_HEAVY: {
        instructions: "You talk to {user}.",
        tools: {
          search: "allow",
          slim: "allow",
          shown: "allow",
          refund: "review",
          draw: "allow",
          cart: "allow",
        },
        max_steps: 30,
      },
      TOOL_SEARCH: { parameters: FILTER_SCHEMA, http: { url } },
      TOOL_SLIM: { parameters: anything, http: { url }, pick: ["items.id"], timeout_ms: 120_000 },
      TOOL_SHOWN: { parameters: anything, http: { url }, show_output: true },
      TOOL_REFUND: { parameters: anything, http: { url } },
      TOOL_CART: { client: true },
      TOOL_DRAW: { hosted: { type: "image_generation" } },
    },
  };
}

/** Opens a request that declares `bytes`, and leaves the sending of its body to the caller. */
export async function openRequest(
  stage: Stage,
  sub: string,
  [method, path]: [string, string],
  bytes?: number,
): Promise<ClientRequest> {
  const authorization = `Bearer ${await mintToken({ sub })}`;
  const headers = { authorization, accept: "application/json", ...(bytes && { "content-length": bytes }) };
  return request(stage.baton.url + path, { method, headers, agent: false }).on("error", () => undefined);
}

/** Under pressure a large request may be told to come back, or be cut off, and then a client tries again. */
async function patiently<T extends { status: number }>(attempt: () => Promise<T>): Promise<T> {
  for (let tries = 1; tries < 20; tries++) {
    const result = await attempt().catch(() => undefined);
    if (result && result.status !== 503) return result;
  }
  return attempt();
}

async function nestedContext(stage: Stage): Promise<void> {
  const chat = stage.chat("heavy");
  const body = `{"input":"Hi","context":${filled("[".repeat(50) + "]".repeat(50), 2 * MB)}}`;
  assertRefused(await patiently(() => chat.user.post(`${chat.path}/turns`, body)), 413, "too_large");
}

async function tinyParts(stage: Stage): Promise<void> {
  const chat = stage.chat("heavy");
  const parts = (bytes: number) => filled('{"type":"text"}', bytes);
  const native = `{"input":${parts(16 * MB - KB)}}`;
  assertRefused(await patiently(() => chat.user.post(`${chat.path}/turns`, native)), 413, "too_large");
  const useChat = `{"id":"${chat.id}","messages":[{"id":"m","role":"user","parts":${parts(8 * MB)}}]}`;
  assertRefused(await patiently(() => chat.user.post("/v1/ai-sdk/heavy", useChat)), 413, "too_large");
}

async function wrongRecursiveArguments(stage: Stage): Promise<void> {
  const calls = [4, 7, 10, 12, 25].map((levels) => ({ call: "search", arguments: nestedFilter(levels, 1) }));
  const chat = stage.chat("heavy").queue(calls, "Done.");
  const statuses = (await chat.ask()).ofType("tool.result").map(({ status }) => status);
  assert.deepEqual([statuses, chat.calls], [calls.map(() => "invalid_arguments"), []]);
}

async function manyLongMessages(stage: Stage): Promise<void> {
  const until = new Gate();
  const text = "word\n".repeat((4 * MB) / 6);
  async function start() {
    const asked = Promise.withResolvers<void>();
    const chat = stage.chat("heavy").queue(() => (asked.resolve(), ["Begun.", { stall: { until } }]));
    const body = { agent: "heavy", input: text };
    const response = await patiently(() => chat.user.fetch("POST", `${chat.path}/turns`, { body }));
    assert.equal(response.status, 200);
    // The stream is read, as a browser would, but may be cut off to make room.
    response.body?.pipeTo(new WritableStream()).catch(() => undefined);
    await asked.promise;
  }
  await Promise.all(times(20, start));
  until.release();
}

async function manyStoppedLongMessages(stage: Stage): Promise<void> {
  const chat = stage.chat("heavy");
  for (const letter of "abcdefghijkl") {
    const body = { agent: "heavy", input: letter.repeat(4 * MB) };
    chat.respond = () => [{ stall: {} }];
    const response = await patiently(() => chat.user.fetch("POST", `${chat.path}/turns`, { body }));
    assert.equal(response.status, 200);
    await chat.user.post(`/v1/ai-sdk/heavy/${chat.id}/stop`);
    await response.body?.cancel();
  }
  chat.respond = () => "Hello.";
  const turn = await chat.ask("hi");
  assert.deepEqual([turn.text, turn.ofType("notice").at(-1)?.code], ["Hello.", "context_compacted"]);
}

async function largeToolReplies(stage: Stage): Promise<void> {
  const chat = stage.chat("heavy");
  chat.queue(
    times(16, (page) => ({ call: "slim", arguments: { page } })),
    "Done.",
  );
  const reply = `{"items":[{"id":7}],"rest":${filled("{}", 7 * MB)}}`;
  chat.tool = () => new Response(reply, { headers: { "content-type": "application/json" } });
  await chat.ask();
  assert.deepEqual(
    chat.outputs,
    times(16, () => '{"items":[{"id":7}]}'),
  );
}

async function historyOfToolOutputs(stage: Stage): Promise<void> {
  const output = times(6000, (index) => [[index]]);
  const chat = stage.chat("heavy");
  chat.queue(
    times(64, (page) => ({ call: "shown", arguments: { page } })),
    { output: "Done.", usage: { input: 10 } },
  );
  chat.tool = () => output;
  assert.equal((await chat.post()).body.status, "completed");
  const { body } = await patiently(() => chat.user.get(chat.path));
  const results = body.turns[0].events.filter(({ type }: Json) => type === "tool.result");
  assert.deepEqual([results.length, results.at(-1).output], [64, output]);
  const messages = await patiently(() => chat.user.get(`/v1/ai-sdk/heavy/${chat.id}/messages`));
  assert.deepEqual(messages.body.messages[1].parts.findLast((part: Json) => part.output).output, output);
}

async function reloadOfImages(stage: Stage): Promise<void> {
  const images = times(20, (index) => Buffer.alloc(1.5 * MB, index).toString("base64"));
  const chat = stage.chat("heavy");
  const steps = images.map((image, page) => ({
    output: [{ image }, { call: "shown", arguments: { page } }],
    usage: { input: 10 },
  }));
  assert.equal((await chat.queue(...steps, "Done.").post()).body.status, "completed");
  const { body } = await patiently(() => chat.user.get(`/v1/ai-sdk/heavy/${chat.id}/stream`));
  const parts = await partsOf(new Response(body));
  const urls = parts.filter(({ type }) => type === "file").map(({ url }) => url);
  assert.ok(urls.join() === images.map((image) => `data:image/png;base64,${image}`).join());
}

async function largeReviews(stage: Stage): Promise<void> {
  const rows = times(2000, (index) => ({ sku: `item-${index}`.padEnd(200, "."), at: [index] }));
  const chats = times(45, () => stage.chat("heavy"));
  for (const chat of chats) {
    const call = (page: number) => ({ call: "refund", arguments: { page, rows }, cutAt: 1 });
    assert.equal((await chat.queue(times(2, call)).post()).body.type, "turn.waiting");
  }
  await eventually(async () => {
    const listed = [];
    for (let cursor = ""; cursor !== null;) {
      const { body } = await stage.baton.admin.get(
        `/v1/admin/reviews?limit=200&cursor=${encodeURIComponent(cursor)}`,
      );
      listed.push(...body.reviews.map((review: Json) => review.arguments.rows.length));
      cursor = body.next_cursor;
    }
    assert.deepEqual(
      listed,
      times(90, () => rows.length),
    );
  }, 60_000);
}

async function unfinishedBodies(stage: Stage): Promise<void> {
  const requests = await Promise.all(
    times(100, (index) => openRequest(stage, `staller-${index}`, ["PATCH", "/v1/conversations/c"], MB)),
  );
  for (const sending of requests) sending.write(Buffer.alloc(MB - 1, " "));
  // Those that stall are refused only to make room, and that shows that the isolate had to.
  await Promise.race([...requests.map((sending) => once(sending, "response")), sleep(8000)]);
  for (const sending of requests) sending.destroy();
}

export const HEAVY_LOADS: Record<string, (stage: Stage) => Promise<void>> = {
  "2 MB of nested arrays as context": nestedContext,
  "16 MB of tiny parts, and 8 MB of them through useChat": tinyParts,
  "wrong arguments under a recursive schema": wrongRecursiveArguments,
  "20 running turns of 4 MB of text": manyLongMessages,
  "a greeting after 12 stopped turns of 4 MB": manyStoppedLongMessages,
  "16 parallel tool replies of 7 MB, with pick": largeToolReplies,
  "a 3.8 MB page of history with tool outputs": historyOfToolOutputs,
  "a useChat reload of 20 generated images": reloadOfImages,
  "a list of 90 large reviews": largeReviews,
  "100 PATCH requests that never finish their bodies": unfinishedBodies,
};
