// A user's ledger passes usage to the operator in batches, and erasure must not miss one that is pending.
import assert from "node:assert/strict";
import { assertCharged, costing, dailyTest, usageByUser } from "./support/budgets.ts";
import { eventually } from "./support/index.ts";
import { ObjectWatch } from "./support/object-watch.ts";
import { startStage } from "./support/stage.ts";

const TURNS = 6;
const ALL = { turns: TURNS, tokens: TURNS * 100 };
const start = (watch) => startStage(() => ({ watch, vars: { AGENT_OPEN: { visitors: true } } }));
const atOperator = ({ baton }) => usageByUser(baton, "agent=open");

async function talkAndBeErased(stage) {
  const chats = [1, 2].map(() => stage.chat("open", { sub: "forgotten-user" }));
  for (let turn = 0; turn < TURNS; turn++) await chats[turn % 2].queue(costing(100)).ask();
  assert.deepEqual((await stage.baton.admin.delete(chats[0].userPath)).body, {
    conversations: 2,
    done: true,
  });
}

dailyTest("erasing a user right after their turns leaves only the anonymous total", async () => {
  await using stage = await start();
  await talkAndBeErased(stage);
  assert.deepEqual(await atOperator(stage), { anonymous: ALL });
  assert.deepEqual(await usageByUser(stage.baton, "user=forgotten-user"), {});
});

dailyTest(
  "the operator hears of a first turn at once, of later ones in a batch, and no more of the erased",
  async () => {
    const watch = new ObjectWatch();
    await using stage = await start(watch);
    // The erased user goes first, so that any batch of theirs would be due before the one that is awaited.
    await talkAndBeErased(stage);

    const chat = stage.chat("open");
    await chat.queue(costing(100)).ask();
    await eventually(async () =>
      assert.deepEqual((await atOperator(stage))[chat.sub], { turns: 1, tokens: 100 }),
    );
    const work = await watch.workFor(async () => {
      for (let turn = 2; turn <= TURNS; turn++) {
        await chat.queue(costing(100)).ask();
        await assertCharged(stage.baton, chat, turn * 100);
      }
    });
    assert.deepEqual(
      work.filter(({ object }) => object === "ledger operator"),
      [],
    );

    await eventually(async () => assert.deepEqual((await atOperator(stage))[chat.sub], ALL), 60_000);
    await watch.quiet();
    assert.deepEqual(await atOperator(stage), { anonymous: ALL, [chat.sub]: ALL });
    await eventually(() => assert.ok(!stage.baton.storedText().includes("forgotten-user")));
  },
);
