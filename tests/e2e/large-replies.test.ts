// What models and tools send back shares the isolate's memory too. The harness fails any test in which the wasm traps.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { heavyOptions, KB, MB } from "./support/heavy-loads.ts";
import { startStage } from "./support/stage.ts";
import { partsOf, postMessages, userMessage } from "./support/use-chat.ts";
import { jsonLines } from "./support/verify.ts";
import { measurableBuild, wasmMegabytes } from "./support/wasm-memory.ts";

const build = measurableBuild();
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const words = (bytes) => "word ".repeat(bytes / 5);
const deltas = (bytes) => times(bytes / (8 * KB), () => words(8 * KB));
const reply = (output) => ({ output, usage: { input: 10, output: 10 } });
const image = (bytes, fill) => Buffer.alloc(bytes, fill).toString("base64");

function within(megabytes, name, scene) {
  test(`${name}, within ${megabytes} MB`, async (t) => {
    await using stage = await startStage((url) => ({ ...heavyOptions(url), build }));
    await scene(stage);
    const used = await wasmMegabytes(stage.baton);
    t.diagnostic(`wasm memory: ${used.toFixed(1)} MB`);
    assert.ok(used < megabytes, `${used} MB`);
  });
}

for (const [users, bytes, megabytes] of [
  [100, 200 * KB, 64],
  [8, 2 * MB, 64],
  [3, 6 * MB, 96],
]) {
  within(megabytes, `${users} users each get a reply of ${bytes / KB} KB at once`, async (stage) => {
    const text = deltas(bytes);
    const ask = async () => {
      const { body } = await stage
        .chat("heavy")
        .queue({ ...reply([{ text }]), paceMs: 5 })
        .post();
      assert.ok(body.output_text === text.join(""), body.status);
    };
    await Promise.all(times(users, ask));
  });
}

within(64, "two users each get two images of 11.5 MB at once", async (stage) => {
  const draw = async () => {
    const images = [image(11.5 * MB, 1), image(11.5 * MB, 2)];
    const chat = stage.chat("heavy").queue(reply([...images.map((image) => ({ image })), "Here."]));
    const files = (await chat.ask()).ofType("file");
    const download = async ({ file_id }) =>
      (await chat.user.fetch("GET", `${chat.path}/files/${file_id}`)).bytes();
    assert.ok(
      (await Promise.all(files.map(download))).map((bytes) => bytes.toBase64()).join() === images.join(),
    );
  };
  await Promise.all(times(2, draw));
});

within(48, "an image past 12 MB is left out, with a notice", async (stage) => {
  const turn = await stage
    .chat("heavy")
    .queue(reply([{ image: image(13 * MB, 1) }, "Here."]))
    .ask();
  assert.deepEqual([turn.ofType("file"), turn.ofType("notice")[0].code], [[], "file_unavailable"]);
});

within(48, "a turn with 30 MB of tool outputs is exported whole", async (stage) => {
  const chat = stage.chat("heavy");
  chat.tool = () => words(60 * KB);
  chat.queue(
    ...times(8, (step) => reply(times(64, (call) => ({ call: "shown", arguments: { step, call } })))),
    reply("Done."),
  );
  assert.equal((await chat.post()).body.status, "completed");
  const lines = await jsonLines(await stage.baton.admin.fetch("GET", `${chat.userPath}/export`));
  const outputs = lines
    .find(({ type }) => type === "turn")
    .items.filter((item) => item.output?.text === words(60 * KB));
  assert.equal(outputs.length, 8 * 64);
});

within(48, "turns that wait for a slow tool after replies of 1 MB do not pile up", async (stage) => {
  const released = Promise.withResolvers();
  const turns = [];
  while (turns.length < 50) {
    const called = Promise.withResolvers();
    const chat = stage.chat("heavy").queue(reply([{ text: deltas(MB) }, { call: "slim" }]), reply("Done."));
    chat.tool = () => (called.resolve(), released.promise);
    turns.push(chat.post());
    await Promise.race([called.promise, sleep(300)]);
  }
  released.resolve({ items: [] });
  for (const turn of turns) assert.equal((await turn).body.output_text, "Done.");
});

within(
  48,
  "a photo is sent though other users' tool replies have stalled in all the room there is",
  async (stage) => {
    const chats = times(3, () => stage.chat("heavy").queue([{ call: "slim" }]));
    for (const chat of chats) {
      chat.tool = () =>
        new Response(new ReadableStream({ start: (stream) => stream.enqueue(words(7 * MB)) }));
      await (await chat.send()).until("step.finished");
    }
    await sleep(2000);
    await stage
      .chat("heavy")
      .ask({ input: [{ type: "image", url: `data:image/png;base64,${image(300 * KB, 1)}` }] });
    for (const chat of chats) assert.equal((await chat.cancel()).status, "cancelled");
  },
);

within(48, "useChat can answer a call though it sends 2 MB of earlier outputs with it", async (stage) => {
  const chat = stage.chat("heavy").queue([{ call: "cart" }], "Done.");
  const send = (...messages) => partsOf(postMessages(chat.user, "heavy", { id: chat.id, messages }));
  const asked = await send(userMessage("m", "Hi"));
  const part = (toolCallId, output) => ({ type: "tool-cart", toolCallId, state: "output-available", output });
  const parts = [
    ...times(40, (old) => part(`old-${old}`, words(60 * KB))),
    part(asked.findLast((it) => it.toolCallId).toolCallId, 1),
  ];
  await send(userMessage("m", "Hi"), { id: asked[0].messageId, role: "assistant", parts });
  assert.deepEqual(chat.outputs, ["1"]);
});
