// How many bytes of files one user may keep, over all their conversations.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { costing, visitorChat, withFile, withPdf } from "./support/budgets.ts";
import { eventually } from "./support/index.ts";
import { assertRefused, ending, refusal } from "./support/readings.ts";
import { shared, startStage } from "./support/stage.ts";

const MB = 2 ** 20;
const stage = await shared(
  startStage(() => ({
    vars: {
      AGENT_SMALL: { visitors: true, budget: { user_storage_mb: 1, visitor_storage_mb: 2 } },
      AGENT_POOR: { budget: { user_storage_mb: 1, user_daily_tokens: 5000 } },
    },
  })),
);

const startWithDefaults = () => startStage(() => ({ vars: { AGENT_DEFAULTS: { visitors: true } } }));

/** Each chat's bytes are its own, so that they can be looked for in storage. */
const content = (chat, bytes) => Buffer.alloc(bytes, `<file of ${chat.id}>`);
const image = (chat, bytes) => withFile(chat, "image/png", content(chat, bytes));
const upload = (chat, bytes) => chat.queue(costing(10)).ask(image(chat, bytes));
const sibling = ({ sub }, agent = "small") => stage.chat(agent, { sub });
const download = (chat, turn) =>
  chat.user.fetch("GET", `${chat.path}/files/${turn.events[0].input[1].file_id}`);

async function assertNoRoom(chat, bytes) {
  const sent = chat.requests.length;
  assertRefused(await chat.post(image(chat, bytes)), 413, "too_large");
  assert.equal(chat.requests.length, sent);
}

describe("a storage quota", () => {
  test("refuses the first byte too many in any conversation, deletes nothing, and spares others", async () => {
    const first = stage.chat("small");
    const turn = await upload(first, MB - 1000);
    const second = sibling(first);
    await assertNoRoom(second, 1001);
    await upload(second, 1000);
    for (const chat of [first, second, sibling(first)]) await assertNoRoom(chat, 1);

    assert.ok(content(first, MB - 1000).equals(await (await download(first, turn)).bytes()));
    await first.ask();
    // Editing a message names its file again, which is no new upload.
    await first.ask({ input: turn.events[0].input, parent: null });
    await upload(stage.chat("small"), MB);
  });

  test("gets back the bytes of a deleted conversation, and only those", async () => {
    const kept = stage.chat("small");
    const deleted = sibling(kept);
    for (const chat of [kept, deleted]) await upload(chat, MB / 2);
    await deleted.user.delete(deleted.path);
    await assertNoRoom(sibling(kept), MB / 2 + 1);
    await upload(sibling(kept), MB / 2);
  });

  test("holds when uploads arrive together", async () => {
    const chats = Array.from({ length: 6 }, () => stage.chat("small", { sub: "hasty" }));
    const results = await Promise.all(chats.map((chat) => chat.queue(costing(10)).post(image(chat, MB / 2))));
    const refused = results.filter(({ status }) => status !== 200);
    assert.deepEqual(refused.map(refusal), Array(4).fill("413 too_large"));
  });

  test("is visitor_storage_mb for a visitor", async () => {
    const chat = await visitorChat(stage, "small");
    await upload(chat, 2 * MB);
    await assertNoRoom(await visitorChat(stage, "small", chat), 1);
  });

  test("is 25 MB for a visitor by default, and more for a signed-in user", async () => {
    await using own = await startWithDefaults();
    const visitor = await visitorChat(own, "defaults");
    for (const size of [9, 8, 8]) await upload(await visitorChat(own, "defaults", visitor), size * MB);
    await assertNoRoom(visitor, 1);
    for (const size of [9, 9, 8]) await upload(own.chat("defaults", { sub: "collector" }), size * MB);
  });
});

describe("no file is kept", () => {
  const INVALID = { http: { status: 400, error: { message: "Invalid image.", param: "input[0].content" } } };

  async function uploadJunk(chat) {
    chat.respond = () => INVALID;
    const turn = await chat.turn(image(chat, MB));
    assert.equal(ending(turn), "failed: input_rejected");
    return turn;
  }

  test("from a turn that the provider rejected", async () => {
    await using own = await startWithDefaults();
    const chat = own.chat("defaults");
    assert.equal((await download(chat, await uploadJunk(chat))).status, 404);
    const traces = [0, 1, 2].map((skip) =>
      content(chat, 60 + skip)
        .subarray(skip)
        .toString("base64"),
    );
    await eventually(() => {
      const stored = own.baton.storedText();
      assert.ok(![`<file of ${chat.id}>`, ...traces].some((trace) => stored.includes(trace)));
    });
  });

  test("in the quota either, after such a turn", async () => {
    const chat = stage.chat("small");
    for (const _ of [1, 2, 3]) await uploadJunk(chat);
    // The user's ledger hears of the rejection just after the turn ends.
    await eventually(() => upload(sibling(chat), MB));
  });

  test("from a turn that the budget refused", async () => {
    const chat = stage.chat("poor");
    assertRefused(await chat.post(withPdf(chat, MB)), 429, "budget_exceeded");
    await upload(sibling(chat, "poor"), MB);
  });
});
