// What the Worker sends to a conversation's object, as Cloudflare's logs and retries treat it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { agent } from "./support/chat.ts";
import { eventually } from "./support/index.ts";
import { each } from "./support/readings.ts";
import { startStage } from "./support/stage.ts";

const start = (objectRequests) =>
  startStage((url) => ({
    objectRequests,
    vars: { AGENT_CHAT: agent({ tools: { pay: "ask" } }), TOOL_PAY: { http: { url } } },
  }));

async function approvePayment(chat) {
  const waiting = await chat.queue([{ call: "pay" }], "Paid").turn("Pay");
  return chat.postAnswer({ call_id: each(waiting, "tool.called", "call_id")[0], approved: true });
}

test("no claim is in the address, or in a header that Workers Logs would keep", async () => {
  await using stage = await start("watched");
  const chat = stage.chat("chat", { email: "zoe@private.example" });
  await approvePayment(chat);
  await chat.history();

  const PREFIX = "object request: ";
  const logged = () => stage.baton.logs.entries.filter((line) => line.startsWith(PREFIX));
  await eventually(async () => assert.ok(logged().length >= 4));
  for (const { url, headers } of logged().map((line) => JSON.parse(line.slice(PREFIX.length)))) {
    const kept = headers.filter(([name]) => !/auth|jwt|key|secret|token/.test(name));
    for (const value of [url, ...kept.map(([, text]) => text)]) {
      assert.doesNotMatch(value + Buffer.from(value, "base64"), /private\.example|owner-of/);
    }
  }
});

test("a message and an answer can be retried by the runtime", async () => {
  await using stage = await start("lost once");
  assert.equal((await approvePayment(stage.chat("chat"))).status, 200);
});

test("a message and an answer that arrive twice take effect once", async () => {
  await using stage = await start("delivered twice");
  const chat = stage.chat("chat");
  await approvePayment(chat);
  await eventually(async () => assert.equal((await chat.reloaded()).status, "completed"));
  assert.deepEqual([chat.requests.length, chat.calls.length, (await chat.history()).turns.length], [2, 1, 1]);
});
