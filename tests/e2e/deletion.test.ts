import assert from "node:assert/strict";
import { test } from "node:test";
import { agent, Chat } from "./support/chat.ts";
import { ending, refusal } from "./support/readings.ts";
import { shared, startChats } from "./support/stage.ts";
import { eventually } from "./support/index.ts";

const SECOND_IN_DAYS = 1 / 86_400;
const baton = await shared(
  startChats({
    vars: {
      AGENT_CHAT: agent({ tools: { calculator: "allow" } }),
      AGENT_FLEETING: agent({ retention_days: 2 * SECOND_IN_DAYS }),
    },
  }),
);
const { upstream } = baton;
const atProvider = (chat) =>
  chat.requests.filter(({ responseId }) => upstream.storedResponseIds().includes(responseId));

async function assertGone(chat, word) {
  await chat.freed();
  assert.equal(refusal(await chat.user.get(chat.path)), "404 not_found");
  assert.deepEqual((await chat.user.get("/v1/conversations")).body.conversations, []);
  assert.equal((await chat.pointer()).status, 404);
  assert.deepEqual(atProvider(chat), []);
  await eventually(() => assert.ok(!baton.storedText().includes(word)));
}

test("deleting erases every branch and attempt, here and at the provider, and frees the id", async () => {
  const [chat, bystander] = [new Chat(baton), new Chat(baton)];
  const key = { "idempotency-key": "first" };
  chat.queue([{ call: "calculator", arguments: { expression: "1+1" } }], {
    failed: { code: "server_error" },
  });
  await chat.turn("My name is Ottoline", {}, key);
  await chat.ask("Ottoline, again", { parent: null });
  await bystander.ask("Hello");
  assert.equal(atProvider(chat).length, 4);
  await eventually(() => assert.match(baton.storedText(), /Ottoline/));

  assert.equal((await chat.user.delete(chat.path)).status, 204);
  await assertGone(chat, "Ottoline");
  assert.equal(atProvider(bystander).length, 1);
  assert.equal((await chat.turn("What is my name?", {}, key)).text, "I do not know your name.");
  await eventually(async () =>
    assert.equal((await chat.pointer()).body.response_id, chat.requests[4].responseId),
  );
  assert.equal((await chat.user.get("/v1/conversations")).body.conversations.length, 1);
});

test("deleting cancels a running turn, and deletes its unfinished response too", async () => {
  const chat = new Chat(baton).queue(["Dear Barnaby", { stall: {} }]);
  const turn = await chat.send("I am Barnaby");
  await turn.until("text.delta");
  await chat.user.delete(chat.path);
  assert.equal(ending(await turn.collect()), "cancelled: deleted");
  await chat.requests[0].closed;
  await assertGone(chat, "Barnaby");
});

test("a provider that cannot delete now is asked again from the alarm, and the words go at once", async () => {
  const chat = new Chat(baton);
  await chat.ask("I am Cressida");
  upstream.settings.refuseDeletes = true;
  await chat.user.delete(chat.path);
  await upstream.request(({ status, path }) => path.endsWith(chat.requests[0].responseId) && status !== 200);
  await eventually(() => assert.ok(!baton.storedText().includes("Cressida")));
  assert.equal(refusal(await chat.user.get(chat.path)), "404 not_found");
  assert.equal(refusal(await chat.post("Hello")), "409 conversation_deleted");
  upstream.settings.refuseDeletes = false;
  await eventually(() => assert.deepEqual(atProvider(chat), []), 60_000);
  await assertGone(chat, "Cressida");
});

test("retention deletes with nobody present, and a stale tab is told", async () => {
  const chat = new Chat(baton, "fleeting");
  const turn = await chat.ask("I am Peregrine");
  await upstream.request(({ path }) => path.endsWith(chat.requests[0].responseId), 60_000);
  await assertGone(chat, "Peregrine");
  assert.equal(refusal(await chat.post("Still there?", { after: turn.turnId })), "409 conversation_changed");
});

test("a deletion that a restart interrupts is finished with nobody present", async () => {
  const chat = new Chat(baton);
  await chat.ask("I am Isambard");
  upstream.settings.refuseDeletes = true;
  await chat.user.delete(chat.path);
  await baton.kill();
  upstream.settings.refuseDeletes = false;
  await baton.restart();
  await eventually(() => assert.deepEqual(atProvider(chat), []), 60_000);
  assert.equal(refusal(await chat.user.get(chat.path)), "404 not_found");
});
