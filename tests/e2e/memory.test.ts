// Conversations share an isolate of 128 MB, and its wasm memory never shrinks.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { HEAVY_LOADS, heavyOptions } from "./support/heavy-loads.ts";
import { startStage } from "./support/stage.ts";
import { measurableBuild, wasmMegabytes } from "./support/wasm-memory.ts";

const build = measurableBuild();
const start = () => startStage((url) => ({ ...heavyOptions(url), build }));

async function assertUnder(limit, stage, t) {
  const megabytes = await wasmMegabytes(stage.baton);
  t.diagnostic(`wasm memory: ${megabytes.toFixed(1)} MB`);
  assert.ok(megabytes < limit, `${megabytes} MB`);
}

for (const [name, load] of Object.entries(HEAVY_LOADS)) {
  test(`${name} stays under 48 MB`, async (t) => {
    await using stage = await start();
    await load(stage);
    await assertUnder(48, stage, t);
  });
}

test("all of those at once stay under 96 MB, and 200 ordinary turns beside them lose nothing", async (t) => {
  await using stage = await start();
  const answer = "word ".repeat(40);
  async function ordinaryTurn(index) {
    await sleep(50 * index);
    const chat = stage.chat("heavy").queue([{ call: "shown" }], { output: answer, paceMs: 250 });
    const turn = await chat.ask();
    assert.deepEqual([turn.text, turn.ofType("tool.result")[0].status, chat.calls.length], [answer, "ok", 1]);
  }
  await Promise.all([
    ...Object.values(HEAVY_LOADS).map((load) => load(stage)),
    ...Array.from({ length: 200 }, (_, index) => ordinaryTurn(index)),
  ]);
  await assertUnder(96, stage, t);
});
