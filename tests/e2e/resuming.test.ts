import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { agent, Chat } from "./support/chat.ts";
import { refusal } from "./support/readings.ts";
import { shared, startChats } from "./support/stage.ts";
import { Gate } from "./support/index.ts";

const baton = await shared(startChats({ vars: { AGENT_CHAT: agent({ tools: { calculator: "allow" } }) } }));
const eventsPath = (chat, turn) => `${chat.path}/turns/${turn.turnId}/events`;

/** A turn of two steps and a retry, held just before its last words. */
async function heldTurn() {
  const until = new Gate();
  const chat = new Chat(baton).queue(
    {
      output: [{ reasoning: "Add them" }, { call: "calculator", arguments: { expression: "1+1" } }],
      paceMs: 30,
    },
    { output: "Lost words here", cut: { afterEvents: 6 }, paceMs: 30 },
    { output: ["It comes to two.", { stall: { until } }, " That is all."], paceMs: 30 },
  );
  const turn = await chat.send("1+1?");
  await turn.until(() => turn.text.endsWith("two."));
  return { chat, turn, until };
}

describe("a turn's stream", { concurrency: true }, () => {
  test("resumes from every event id, during the turn and after it, with no gap and no repeat", async () => {
    const { chat, turn, until } = await heldTurn();
    const during = await Promise.all([undefined, ...turn.ids].map((id) => chat.resume(turn, id)));
    until.release();
    await turn.collect();
    // Once another turn has begun, this one is read from storage alone.
    await chat.ask("Thanks");
    const afterwards = await Promise.all(
      [undefined, ...turn.ids.slice(0, -1)].map((id) => chat.resume(turn, id)),
    );
    for (const tabs of [during, afterwards]) {
      for (const [seen, tab] of tabs.entries()) {
        await tab.collect();
        assert.deepEqual([tab.ids, tab.events], [turn.ids.slice(seen), turn.events.slice(seen)]);
      }
    }
    assert.equal(turn.text, "It comes to two. That is all.");
    assert.equal(chat.requests.length, 4);
  });

  test("resumes from where the history of an open turn ends", async () => {
    const { chat, turn, until } = await heldTurn();
    const [open] = (await chat.history()).turns;
    assert.deepEqual([open.status, open.output_text], ["running", "It comes to two."]);
    const rest = await chat.resume(turn, open.last_event_id);
    until.release();
    assert.equal((await rest.collect()).text, " That is all.");
  });

  test("is 204 after its last event, and refuses an id or a turn that is not its own", async () => {
    const chat = new Chat(baton);
    const turn = await chat.ask("Hello");
    const after = (id) => chat.user.get(eventsPath(chat, turn), { headers: { "last-event-id": id } });
    assert.equal((await after(turn.lastId)).status, 204);
    assert.equal(refusal(await after("nonsense")), "400 invalid_request");
    assert.equal(refusal(await after(`${turn.lastId}00`)), "400 invalid_request");
    const foreign = await new Chat(baton).ask("Hello");
    assert.equal(refusal(await chat.user.get(eventsPath(chat, foreign))), "404 not_found");
  });

  test("delivers each delta before the next exists, to a browser that accepts gzip", async () => {
    const gates = [new Gate(), new Gate(), new Gate()];
    const chat = new Chat(baton).queue(
      gates.flatMap((until, index) => [`word${index}`, { stall: { until } }]),
    );
    const turn = await chat.send("Hello", {}, { "accept-encoding": "gzip, deflate, br, zstd" });
    assert.equal(turn.response.headers.get("content-encoding") ?? "identity", "identity");
    for (const [index, gate] of gates.entries()) {
      assert.equal((await turn.until("text.delta")).delta, `word${index}`);
      gate.release();
    }
    assert.equal((await turn.collect()).last.status, "completed");
  });

  test("is padded to blur the length of tokens", async () => {
    const chat = new Chat(baton);
    for (const word of ["a", "ab", "日本語"]) {
      const reply = await chat
        .queue(word)
        .user.fetch("POST", `${chat.path}/turns`, { body: { input: "Hi" } });
      assert.equal((await reply.bytes()).length % 32, 0);
    }
  });

  test("that is not read holds up nobody, and misses nothing", async () => {
    // With the end's copy of the text, this is more than the sockets between here and the Worker hold.
    const text = Array.from({ length: 100 }, (_, index) => `${index} `.padEnd(60_000, "x"));
    const chat = new Chat(baton).queue({ output: [{ text }], usage: { output: 1 } }, "Short");
    const slow = await chat.send("Write a lot");
    const quick = await (await chat.resume(slow)).collect();
    assert.ok(quick.text === text.join(""));
    assert.equal((await chat.ask("And now?")).text, "Short");
    // If the sockets took enough for it to stall inside the large last event, it was cut off to make room, and resumes.
    await slow.collect().catch(() => undefined);
    const rest = slow.last?.type === "turn.ended" ? [] : [await chat.resume(quick, slow.lastId)];
    const parts = [slow, ...(await Promise.all(rest.map((part) => part.collect())))];
    assert.deepEqual(
      parts.flatMap((part) => part.ids),
      quick.ids,
    );
    assert.ok(parts.map((part) => part.text).join("") === quick.text);
  });

  test("has at most 100 readers at once", async () => {
    const until = new Gate();
    const chat = new Chat(baton).queue([{ stall: { until } }, "Hello all"]);
    const turn = await chat.send("Hello");
    const tabs = await Promise.all(Array.from({ length: 99 }, () => chat.resume(turn)));
    assert.equal(refusal(await chat.user.get(eventsPath(chat, turn))), "429 too_many_subscribers");
    until.release();
    for (const tab of tabs) assert.equal((await tab.collect()).text, "Hello all");
  });
});
