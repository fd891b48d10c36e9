import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { agent, Chat } from "./support/chat.ts";
import { refusal } from "./support/readings.ts";
import { shared, startChats } from "./support/stage.ts";
import { Gate } from "./support/index.ts";

const baton = await shared(startChats({ vars: { AGENT_CHAT: agent() } }));
const KEY = { "idempotency-key": "click-1" };
const times = (count, make) => Promise.all(Array.from({ length: count }, make));

describe("a conversation", { concurrency: true }, () => {
  test("admits one of many simultaneous first turns", async () => {
    const chat = new Chat(baton).queue([{ stall: {} }]);
    const replies = await times(10, () =>
      chat.user.fetch("POST", `${chat.path}/turns`, { body: { input: "Hi" } }),
    );
    const refused = await Promise.all(
      replies.filter(({ status }) => status === 409).map((reply) => reply.json()),
    );
    assert.deepEqual(
      refused.map(({ error }) => error.code),
      Array(9).fill("turn_in_progress"),
    );
    assert.equal((await chat.history()).turns.length, 1);
    await replies.find(({ ok }) => ok).body.cancel();
  });

  test("gives every request with one Idempotency-Key the same turn, during it and long after", async () => {
    const until = new Gate();
    const chat = new Chat(baton).queue(["Only", { stall: { until } }, " once"]);
    const send = () => chat.send("Hello", { after: null }, KEY);
    const clicks = await times(5, send);
    until.release();
    const { events } = await clicks[0].collect();
    await chat.ask("Later");
    for (const click of [...clicks, await send()]) assert.deepEqual((await click.collect()).events, events);
    assert.deepEqual((await chat.post("Hello", { after: null }, KEY)).body, events.at(-1));
    assert.deepEqual([chat.requests.length, (await chat.history()).turns.length], [2, 2]);
  });

  test("refuses an Idempotency-Key that comes with a different body", async () => {
    const chat = new Chat(baton);
    const first = await chat.turn("Hello", {}, KEY);
    assert.equal(refusal(await chat.post("Goodbye", {}, KEY)), "422 idempotency_mismatch");
    assert.equal(
      refusal(await chat.post("Hello", { parent: first.turnId }, KEY)),
      "422 idempotency_mismatch",
    );
  });

  test("refuses an Idempotency-Key whose long input differs only at the end", async () => {
    const chat = new Chat(baton);
    const long = "x".repeat(42 * 1024);
    const first = await chat.turn(`${long} yes`, {}, KEY);
    assert.equal(refusal(await chat.post(`${long} no!`, {}, KEY)), "422 idempotency_mismatch");
    assert.deepEqual((await chat.post(`${long} yes`, {}, KEY)).body, first.last);
  });

  test("does not spend an Idempotency-Key on a request that it refused", async () => {
    const chat = new Chat(baton).queue([{ stall: {} }]);
    const busy = await chat.send("One");
    assert.equal(refusal(await chat.post("Two", {}, KEY)), "409 turn_in_progress");
    await chat.cancel(busy);
    const retried = await chat.send("Two", {}, KEY);
    assert.equal(retried.events[0].input, "Two");
  });

  test("refuses a tab that is behind", async () => {
    const chat = new Chat(baton);
    const first = await chat.ask("One", { after: null });
    const tabs = await times(5, () => chat.post("Two", { after: first.turnId }));
    assert.deepEqual(tabs.map(({ status }) => status).toSorted(), [200, 409, 409, 409, 409]);
    assert.equal(refusal(await chat.post("Three", { after: first.turnId })), "409 conversation_changed");
    assert.equal(refusal(await chat.post("Three", { after: null })), "409 conversation_changed");
    assert.equal(chat.requests.length, 2);
  });

  test("that does not exist is not started afresh by a tab that believes it does", async () => {
    const [{ turnId }, chat] = [await new Chat(baton).ask("Elsewhere"), new Chat(baton)];
    assert.equal(refusal(await chat.post("Hello", { after: turnId })), "409 conversation_changed");
    assert.equal(refusal(await chat.post("Hello", { parent: turnId })), "409 conversation_changed");
    assert.deepEqual((await chat.user.get("/v1/conversations")).body.conversations, []);
  });

  test("is one chain, in the order of its history, however many tabs write at once", async () => {
    const chat = new Chat(baton);
    await times(4, async (_, tab) => {
      for (let sent = 0; sent < 3;) if ((await chat.post(`${tab}.${sent}`)).status === 200) sent++;
    });
    await chat.ask("Last");
    const { turns } = await chat.history();
    assert.equal(turns.length, 13);
    const said = turns.flatMap(({ input, output_text }) => [`user: ${input}`, `assistant: ${output_text}`]);
    assert.deepEqual(chat.seen, said.slice(0, -1));
  });
});
