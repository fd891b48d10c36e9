// The table of limits in docs/security.md, each at its edge where that is cheap.
import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { describe, test } from "node:test";
import { ADMIN_TOKEN, eventually, mintToken } from "./support/index.ts";
import { assertRefused, ending } from "./support/readings.ts";
import { shared, startStage } from "./support/stage.ts";
import { measurableBuild, wasmMegabytes } from "./support/wasm-memory.ts";

const [KB, MB] = [2 ** 10, 2 ** 20];
const tools = { look: "allow", slim: "allow", ask: "ask" };
const stage = await shared(
  startStage((url) => ({
    build: measurableBuild(),
    vars: {
      AGENT_A: { tools, max_steps: 3 },
      AGENT_BRIEF: { tools, turn_timeout_ms: 1500 },
      TOOL_LOOK: { parameters: { type: "object", additionalProperties: true }, http: { url } },
      TOOL_SLIM: { http: { url }, pick: ["id"] },
      TOOL_ASK: { http: { url } },
    },
  })),
);
const { baton } = stage;

const x = (count) => "x".repeat(count);
const nested = (levels) => `${'{"a":'.repeat(levels)}1${"}".repeat(levels)}`;
const look = { call: "look" };

/** Sends `bytes` of a body and never ends it, so a reply shows that the rest was not waited for. */
async function unfinished(method, path, token, { bytes = 1, declared }) {
  const headers = { authorization: `Bearer ${await token}`, ...(declared && { "content-length": declared }) };
  const sending = request(baton.url + path, { method, headers, agent: false }).on("error", () => undefined);
  sending.write(Buffer.alloc(bytes, " "));
  const [response] = await once(sending, "response");
  const body = await json(response);
  sending.destroy();
  return { status: response.statusCode, body };
}

function endlessly(first) {
  return new Response(
    new ReadableStream({ start: (it) => it.enqueue(first), pull: (it) => it.enqueue(x(64 * KB)) }),
  );
}

describe("a request's body", () => {
  const user = mintToken({ sub: "large" });
  for (const [method, path, limit, token] of [
    ["POST", "/v1/conversations/c/turns", 16 * MB, user],
    ["POST", "/v1/ai-sdk/a", 32 * MB, user],
    ["POST", "/v1/conversations/c/turns/t/answers", MB, user],
    ["PATCH", "/v1/conversations/c", MB, user],
    ["PUT", "/v1/admin/users/u/conversations/c/settings", MB, ADMIN_TOKEN],
    ["POST", "/v1/admin/compare?a=a&b=a", MB, ADMIN_TOKEN],
  ]) {
    test(`to ${path} is refused past ${limit / MB} MB, declared or not, before it ends`, async () => {
      for (const size of [{ declared: limit + 1 }, { bytes: limit + 1 }]) {
        const result = await unfinished(method, path, token, size);
        assertRefused(result, 413, "too_large");
        assert.match(result.body.error.message, new RegExp(`${limit / MB} MB`));
      }
      assert.equal((await baton.client(user).get("/v1/conversations/c")).status, 404);
    });
  }

  test("that nests without end is a 400", async () => {
    const chat = stage.chat("a");
    const result = await chat.user.post(`${chat.path}/turns`, `{"input":"Hi","context":${nested(20_000)}}`);
    assertRefused(result, 400, "invalid_request");
  });
});

describe("a field", { concurrency: true }, () => {
  const parts = (count) => Array(count).fill({ type: "text", text: "x" });
  const start = (chat, headers) => chat.user.turnAsJson(chat.id, { agent: "a", input: "Hi" }, { headers });
  const title = (chat, count) => chat.user.call("PATCH", chat.path, { body: { title: "é".repeat(count) } });
  const decline = async (chat, bytes) => {
    const [{ call_id }] = (await chat.queue([{ call: "ask" }]).turn()).last.calls;
    const answers = [{ call_id, approved: false, reason: x(bytes) }];
    return chat.user.post(`${chat.path}/turns/${chat.turnId}/answers`, { answers });
  };
  const cases = async (count) => {
    const response = await baton.admin.fetch("POST", "/v1/admin/compare?a=none&b=a", {
      body: '{"input":"x"}\n'.repeat(count),
    });
    // The cases are read first, so an unknown agent shows that they passed, and none need run.
    return { status: (await response.json()).error.code === "unknown_agent" ? 200 : response.status };
  };
  for (const [what, limit, status, attempt] of [
    ["bytes of input text", 4 * MB, 413, (chat, size) => chat.post({ input: x(size) })],
    ["input parts", 32, 413, (chat, size) => chat.post({ input: parts(size) })],
    ["bytes of context", 8 * KB, 413, (chat, size) => chat.post({ context: x(size - 2) })],
    ["bytes of own instructions", 64 * KB, 413, (chat, size) => chat.configure({ instructions: x(size) })],
    ["bytes of an idempotency key", 256, 400, (chat, size) => start(chat, { "idempotency-key": x(size) })],
    ["characters of a title", 200, 400, (chat, size) => start(chat).then(() => title(chat, size))],
    ["bytes of a reason", 2 * KB, 400, decline],
    ["bytes of a subject", 256, 401, (_, size) => baton.user(x(size)).get("/v1/agents")],
    ["cases to compare", 200, 413, (_, size) => cases(size)],
  ]) {
    test(`may hold ${limit} ${what}, and no more`, async () => {
      const results = [await attempt(stage.chat("a"), limit), await attempt(stage.chat("a"), limit + 1)];
      assert.deepEqual(
        results.map((result) => result.status),
        [200, status],
      );
    });
  }

  test("a token may hold 16 KB", async () => {
    const statusWith = async (bytes) =>
      (await baton.user("u", { pad: x(bytes) }).turnAsJson("c", { agent: "a", input: "Hi" })).status;
    assert.deepEqual([await statusWith(11 * KB), await statusWith(12 * KB)], [200, 401]);
  });
});

describe("a provider's response", () => {
  const frame = (event) => `data: ${JSON.stringify(event)}\n\n`;
  const delta = frame({ type: "response.output_text.delta", output_index: 0, delta: x(64 * KB) });
  const item = (_, output_index) =>
    frame({ type: "response.output_item.added", output_index, item: { type: "message" } });
  for (const [what, reply, cause] of [
    ["an event past 16 MB", { raw: `data: ${x(17 * MB)}` }, /event is larger/],
    ["more than 6 MB of text", { raw: delta.repeat(97) }, /longer than/],
    ["more than 1024 Items", { raw: Array.from({ length: 1025 }, item).join("") }, /1024 Items/],
    ["more than 64 calls", Array(65).fill(look), /64 calls/],
  ]) {
    test(`with ${what} fails the turn, and the next one works`, async (t) => {
      const chat = stage.chat("a").queue(reply, "Fine.");
      const { body } = await chat.post();
      chat.turnId = body.turn_id;
      assert.deepEqual([ending(body), chat.calls], ["failed: upstream_invalid", []]);
      assert.match((await chat.trace()).requests[0].error.message, cause);
      assert.equal((await chat.turn({ parent: null })).last.output_text, "Fine.");
      t.diagnostic(`wasm memory so far: ${await wasmMegabytes(baton)} MB`);
    });
  }

  test("may make 64 calls", async () => {
    const chat = stage.chat("a").queue(Array(64).fill(look), "Done.");
    assert.deepEqual([(await chat.turn()).last.status, chat.calls.length], ["completed", 64]);
  });

  test("has arguments past 64 levels refused", async () => {
    const calls = [60, 70, 5000].map((levels) => ({ ...look, arguments: nested(levels) }));
    const chat = stage.chat("a").queue(calls, "Done.");
    await chat.turn();
    const statuses = (await chat.trace()).calls.map(({ status }) => status);
    assert.deepEqual(statuses, ["ok", "invalid_arguments", "invalid_arguments"]);
    assert.equal((await chat.reloaded()).status, "completed");
  });

  test("has arguments past 50,000 values refused", async () => {
    const withValues = (count) => ({ ...look, arguments: { list: Array(count - 2).fill(0) }, cutAt: 1 });
    const chat = stage.chat("a").queue([withValues(50_000), withValues(50_001)], "Done.");
    await chat.turn();
    assert.deepEqual(
      (await chat.trace()).calls.map(({ status }) => status),
      ["ok", "invalid_arguments"],
    );
  });

  test("has a generated file past 12 MB left out, with a notice", async () => {
    const file = { name: "big.csv", content: new Uint8Array(12 * MB + 1) };
    const turn = await stage
      .chat("a")
      .queue([{ code: "save()", file }, "Here."])
      .turn();
    assert.deepEqual([turn.last.status, turn.ofType("file")], ["completed", []]);
    assert.deepEqual(
      turn.ofType("notice").map(({ code }) => code),
      ["file_unavailable"],
    );
  });
});

test("inline images past the 16th of a response are left out, with a notice", async () => {
  const images = Array.from({ length: 18 }, (_, index) => ({
    image: Buffer.alloc(90, index).toString("base64"),
  }));
  const turn = await stage
    .chat("a")
    .queue([...images, "Here."])
    .turn();
  assert.deepEqual([turn.ofType("file").length, turn.ofType("notice")[0].code], [16, "file_unavailable"]);
});

describe("a tool's reply that never ends", () => {
  test("is cut at 64 KB, with a mark, and its connection is closed", async () => {
    const chat = stage.chat("a").queue([look], "Done.");
    chat.tool = () => endlessly("x");
    await chat.turn();
    assert.ok(chat.outputs[0] === `${x(64 * KB)}\n[Cut: the output is longer than 65536 bytes.]`);
    await chat.calls[0].closed;
  });

  test("is an error at 8 MB if fields are to be picked from it", async () => {
    const chat = stage.chat("a").queue([{ call: "slim" }], "Done.");
    chat.tool = () => endlessly('{"id":"');
    await chat.turn();
    assert.match(chat.outputs[0], /^The tool ran, but its reply is too large/);
  });
});

describe("a turn", { concurrency: true }, () => {
  test("has at most 100 readers, and a place is free again when one leaves", async () => {
    const chat = stage.chat("a").queue({ output: "word ".repeat(2000), paceMs: 200 });
    const readers = [await chat.send()];
    readers.push(
      ...(await Promise.all(Array.from({ length: 99 }, () => chat.user.resume(chat.id, chat.turnId)))),
    );
    const refusal = await chat.user.get(`${chat.path}/turns/${chat.turnId}/events`);
    assertRefused(refusal, 429, "too_many_subscribers");
    assert.ok(refusal.headers.get("retry-after") > 0);
    readers.pop().abort();
    readers.push(await eventually(() => chat.user.resume(chat.id, chat.turnId)));
    assert.equal((await chat.cancel()).status, "cancelled");
    for (const reader of readers) assert.equal((await reader.collect()).last.status, "cancelled");
  });

  test("that has ended has at most 100 readers too", async () => {
    const chat = stage.chat("a").queue({ output: "Read.", usage: { input: 10 } });
    await chat.ask(`${chat.greeting} ${x(4 * MB - KB)}`);
    // None of these reads its reply, so each stays open.
    const leaving = new AbortController();
    const open = () =>
      chat.user.fetch("GET", `${chat.path}/turns/${chat.turnId}/events`, { signal: leaving.signal });
    const replies = await Promise.all(Array.from({ length: 150 }, open));
    leaving.abort();
    const admitted = replies.filter(({ status }) => status === 200).length;
    // The network's buffers can take in a whole reply or two, which frees those places.
    assert.ok(admitted >= 100 && admitted < 125, `${admitted} were admitted`);
    assert.ok(replies.every(({ status }) => status === 200 || status === 429));
  });

  test("ends at max_steps, and the last step's calls do not run", async () => {
    const chat = stage.chat("a").queue([look], [look], [look], [look]);
    assert.equal(ending((await chat.turn()).last), "incomplete: max_steps");
    assert.deepEqual([chat.requests.length, chat.calls.length], [3, 2]);
  });

  test("ends at turn_timeout_ms though the model is still talking", async () => {
    const chat = stage.chat("brief").queue({ output: "word ".repeat(5000), paceMs: 50 });
    assert.equal(ending((await chat.turn()).last), "failed: turn_timeout");
    await Promise.all(chat.requests.map(({ closed }) => closed));
  });
});
