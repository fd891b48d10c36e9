// A trap of the wasm kills every task in the isolate. These tests cause real ones, by giving it too little memory.
// Cloudflare then starts a new isolate. A local workerd exits instead, so the tests start it again.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Gate } from "./support/index.ts";
import { heavyOptions, MB } from "./support/heavy-loads.ts";
import { startStage } from "./support/stage.ts";

const start = () => startStage((url) => ({ ...heavyOptions(url), wasmLimitMb: 16, expectsTraps: true }));

async function trap(stage, path = "/v1/conversations/large/turns") {
  const result = await stage.baton
    .user("culprit")
    .post(path, " ".repeat(10 * MB))
    .catch(() => ({ status: 500 }));
  assert.ok(result.status >= 500, `the request gave ${result.status}`);
}

/** A stream that hung would last until the turn's watchdog rings, which is ten seconds. */
async function assertCutAtOnce(stream) {
  const ended = stream
    .collect()
    .catch(() => undefined)
    .then(() => "ended");
  const hung = new Promise((resolve) => setTimeout(resolve, 3000, "hung").unref());
  assert.equal(await Promise.race([ended, hung]), "ended");
  assert.notEqual(stream.last.type, "turn.ended");
}

test("another user's stream ends at once, and no number of traps fails their turn", async () => {
  await using stage = await start();
  const until = new Gate();
  const chat = stage.chat("heavy");
  chat.respond = () => ["Half", { stall: { until } }, " and the rest."];
  const first = await chat.send();
  let stream = first;
  for (let round = 0; round < 6; round++) {
    await stream.until("text.delta");
    await trap(stage, round % 2 ? "/v1/ai-sdk/heavy" : undefined);
    await assertCutAtOnce(stream);
    await stage.baton.restart();
    stream = await chat.resume(first, stream.lastId);
  }
  until.release();
  const { status, output_text } = (await stream.collect()).last;
  assert.deepEqual([status, output_text], ["completed", "Half and the rest."]);
});

test("a request that waits for a turn's JSON is answered at once", async () => {
  await using stage = await start();
  const chat = stage.chat("heavy").queue([{ stall: {} }]);
  const waiting = chat.post().catch(() => ({ status: 500 }));
  await stage.baton.upstream.request(1);
  await trap(stage);
  assert.ok((await waiting).status >= 500);
});

test("a turn that itself causes a trap each time is ended, and does not go on for ever", async () => {
  await using stage = await start();
  const chat = stage.chat("heavy");
  chat.respond = () => ({ raw: `data: ${"x".repeat(15 * MB)}` });
  let stream = await chat.send();
  for (let round = 0; round < 10; round++) {
    await stream?.collect().catch(() => undefined);
    if (stream?.last?.type === "turn.ended") break;
    await stage.baton.restart();
    stream = await chat.resume(chat).catch(() => undefined);
  }
  assert.deepEqual([stream.last.error.code, chat.requests.length], ["turn_crashed", 4]);
});
