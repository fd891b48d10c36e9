import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { agent, Chat } from "./support/chat.ts";
import { refusal } from "./support/readings.ts";
import { startChats } from "./support/stage.ts";
import { eventually, Gate } from "./support/index.ts";

const start = () =>
  startChats({
    faultyKv: true,
    vars: { AGENT_CHAT: agent(), AGENT_STORED: agent({ instructions: { kv: "prompt" } }) },
  });

/** From the true contents of KV. */
async function published(baton, chat) {
  const kv = await baton.kv();
  const { keys } = await kv.list({ prefix: "pointer:" });
  const records = await Promise.all(keys.map(({ name }) => kv.get(name, "json")));
  return records.find((record) => record?.conversation_id === chat.id);
}

function converged(baton, chat, timeoutMs = 60_000) {
  const { responseId } = chat.requests.at(-1);
  return eventually(
    async () => assert.equal((await published(baton, chat))?.response_id, responseId),
    timeoutMs,
  );
}

async function takeTurns(chat, count) {
  for (let turn = 0; turn < count; turn++) await chat.ask(`Turn ${turn}`);
  for (const [index, { body }] of chat.requests.entries()) {
    assert.equal(body.previous_response_id, chat.requests[index - 1]?.responseId);
  }
}

describe("KV", { concurrency: true }, () => {
  test("faults change no turn, and the pointer converges", async (t) => {
    await using baton = await start();

    await t.test("when it is stale, or caches a miss", async () => {
      const [old, fresh] = [new Chat(baton), new Chat(baton)];
      await takeTurns(old, 1);
      await converged(baton, old);
      await baton.setKvFaults({ stale: true });
      for (const chat of [old, fresh]) await takeTurns(chat, 3);
      await Promise.all([converged(baton, old), converged(baton, fresh)]);
      assert.equal((await old.pointer()).body.response_id, old.requests[0].responseId);
      assert.equal((await fresh.pointer()).status, 404);
      assert.equal((await fresh.user.get("/v1/conversations")).body.conversations.length, 1);
    });

    await t.test("when it takes one write a second, which is never exceeded", async () => {
      await baton.setKvFaults({ oneWritePerSecond: true });
      const chat = new Chat(baton);
      await takeTurns(chat, 10);
      await converged(baton, chat);
      await chat.user.delete(chat.path);
      await chat.freed();
      assert.deepEqual(
        baton.kvOperations.entries.flatMap(({ error }) => error ?? []),
        [],
      );
    });

    await t.test("when it is down, with instructions as they were last read", async () => {
      await (await baton.kv()).put("prompt", "You talk to {user}.");
      const chat = new Chat(baton, "stored");
      await takeTurns(chat, 1);
      await baton.setKvFaults({ down: true });
      await takeTurns(chat, 2);
      assert.equal(chat.requests.length, 3);
      await baton.kvOperations.find(({ operation, error }) => operation === "put" && Boolean(error));
      assert.equal(refusal(await chat.pointer()), "503 unavailable");
      await baton.setKvFaults({});
      await converged(baton, chat);
    });

    await t.test("when it is down for a deletion", async () => {
      const chat = new Chat(baton);
      await takeTurns(chat, 1);
      await converged(baton, chat);
      await baton.setKvFaults({ down: true });
      assert.equal((await chat.user.delete(chat.path)).status, 204);
      await baton.kvOperations.find(({ operation, error }) => operation === "delete" && Boolean(error));
      assert.equal(refusal(await chat.post("Hello")), "409 conversation_deleted");
      await baton.setKvFaults({});
      await chat.freed();
      assert.equal(await published(baton, chat), undefined);
    });

    await t.test("when a write lands after the conversation was deleted", async () => {
      const [chat, holdPuts] = [new Chat(baton), new Gate()];
      await baton.setKvFaults({ holdPuts });
      await takeTurns(chat, 2);
      await holdPuts.reached;
      await chat.user.delete(chat.path);
      assert.equal(refusal(await chat.post("Hello")), "409 conversation_deleted");
      holdPuts.release();
      await chat.freed();
      assert.equal(await published(baton, chat), undefined);
    });
  });

  test("is put right after a write from before a restart lands late", async () => {
    await using baton = await start();
    const [kept, deleted] = [new Chat(baton), new Chat(baton)];
    await baton.setKvFaults({ holdPuts: new Gate() });
    const keys = [];
    for (const chat of [kept, deleted]) {
      await chat.ask("One");
      keys.push(
        (await baton.kvOperations.find(({ operation, key }) => operation === "put" && !keys.includes(key)))
          .key,
      );
    }
    await baton.kill();
    await baton.setKvFaults({});
    await baton.restart();
    await kept.ask("Two");
    await deleted.user.delete(deleted.path);
    await converged(baton, kept);
    await baton.kvOperations.find(({ operation }) => operation === "delete");

    const kv = await baton.kv();
    for (const [index, { id, requests }] of [kept, deleted].entries()) {
      await kv.put(keys[index], JSON.stringify({ conversation_id: id, response_id: requests[0].responseId }));
    }
    // A write that was in doubt is repeated after a minute.
    const puts = () => baton.kvOperations.entries.filter(({ operation }) => operation === "put").length;
    const before = puts();
    await eventually(() => assert.ok(puts() > before), 120_000);
    await Promise.all([converged(baton, kept), deleted.freed()]);
    assert.equal(await published(baton, deleted), undefined);
  });
});
