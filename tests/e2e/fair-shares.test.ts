// Large work shares one allowance, which is counted by the bytes that have arrived.
import assert from "node:assert/strict";
import { once } from "node:events";
import { json } from "node:stream/consumers";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { heavyOptions, KB, MB, nestedFilter, openRequest } from "./support/heavy-loads.ts";
import { startStage } from "./support/stage.ts";
import { measurableBuild, wasmMegabytes } from "./support/wasm-memory.ts";

const build = measurableBuild();
const start = () => startStage((url) => ({ ...heavyOptions(url), build }));
const TURNS = ["POST", "/v1/conversations/upload/turns"];

function photo(bytes) {
  const url = `data:image/png;base64,${Buffer.alloc(bytes, 7).toString("base64")}`;
  return { agent: "heavy", input: [{ type: "image", url }] };
}

/** Sends `bytes` of a body of 16 MB, and no more. It resolves once the Worker has had time to read them. */
async function stall(stage, sub, bytes, route = TURNS) {
  const sending = await openRequest(stage, sub, route, 16 * MB);
  await Promise.race([new Promise((sent) => sending.write(Buffer.alloc(bytes, " "), sent)), sleep(5000)]);
  await sleep(500);
  return sending;
}

describe("uploads", { concurrency: true }, () => {
  test("one of 7 MB at 1 Mbit/s succeeds, though it takes more than a minute", async () => {
    await using stage = await start();
    const body = Buffer.from(JSON.stringify(photo(7 * MB)));
    const sending = await openRequest(stage, "slow-link", TURNS, body.length);
    const replied = once(sending, "response");
    for (let sent = 0; sent < body.length; sent += 12_500) {
      sending.write(body.subarray(sent, sent + 12_500));
      await sleep(100);
    }
    assert.equal((await json((await replied)[0])).status, "completed");
  });

  test("one that stops arriving is refused after a minute", async () => {
    await using stage = await start();
    const [response] = await once(await stall(stage, "gone", KB), "response");
    assert.match((await json(response)).error.message, /stopped arriving/);
  });

  test("those that declare 16 MB and stall hold up nobody, and are not themselves refused", async () => {
    await using stage = await start();
    const stalled = await Promise.all(
      [1, 2, 3, 4].map((number) => stall(stage, `staller-${number}`, 300 * KB)),
    );
    for (const sending of stalled) sending.on("response", () => assert.fail("a stalled upload was answered"));
    for (const bytes of [300 * KB, 11 * MB]) {
      assert.equal((await stage.chat("heavy").post(photo(bytes))).body.status, "completed");
    }
    for (const sending of stalled) sending.destroy();
  });

  test("those that fill the allowance and then stall give way, and are told to try again", async () => {
    await using stage = await start();
    const stalled = [await stall(stage, "staller-1", 15 * MB), await stall(stage, "staller-2", 4 * MB - KB)];
    const answered = Promise.race(stalled.map((sending) => once(sending, "response")));
    assert.equal((await stage.chat("heavy").post(photo(7 * MB))).body.status, "completed");
    for (const sending of stalled) sending.write(Buffer.alloc(64 * KB, " "));
    const [response] = await answered;
    assert.deepEqual([response.statusCode, response.headers["retry-after"]], [503, "5"]);
    for (const sending of stalled) sending.destroy();
  });

  test("those whose clients leave halfway leave nothing behind", async () => {
    await using stage = await start();
    for (let round = 0; round < 12; round++) {
      for (const route of [TURNS, ["POST", "/v1/ai-sdk/heavy"]])
        (await stall(stage, "leaver", 6 * MB, route)).destroy();
    }
    assert.ok((await wasmMegabytes(stage.baton)) < 24);
  });
});

test("a filter that is nested as deeply as people write them is checked, and its fault is named", async () => {
  await using stage = await start();
  const leaves = [
    [8, { field: "status" }],
    [4, { field: 1 }],
    [9, { field: 1 }],
    [14, { field: "status" }],
  ];
  const chat = stage.chat("heavy");
  await chat
    .queue(leaves.map(([levels, leaf]) => ({ call: "search", arguments: nestedFilter(levels, leaf) })))
    .ask();
  assert.deepEqual(
    chat.calls.map(({ body }) => body),
    [nestedFilter(8, { field: "status" })],
  );
  for (const words of [/at \/where\/args/, /too deeply nested to say where/, /more than 500000 steps/]) {
    assert.equal(chat.outputs.filter((output) => words.test(output)).length, 1, String(words));
  }
});
