// How often a turn waits for a ledger. Each wait crosses the network in production.
import assert from "node:assert/strict";
import { describe } from "node:test";
import { costing, dailyTest, visitorChat } from "./support/budgets.ts";
import { Gate } from "./support/index.ts";
import { ObjectWatch } from "./support/object-watch.ts";
import { ending } from "./support/readings.ts";
import { shared, startStage } from "./support/stage.ts";

const watch = new ObjectWatch();
const stage = await shared(
  startStage((url) => ({
    watch,
    vars: { AGENT_OPEN: { visitors: true, tools: { look: "allow" } }, TOOL_LOOK: { http: { url } } },
  })),
);

const toolRound = { ...costing(100), output: [{ call: "look" }] };

/** Takes a turn while the ledgers are held, and gives its waits before the first token and after the last. */
async function waitsOfTurn(chat, ...earlierSteps) {
  const until = new Gate();
  chat.queue(...earlierSteps, { ...costing(100), output: ["Ok.", { stall: { until } }] });
  const starting = chat.send().then(async (stream) => (await stream.until("text.delta")) && stream);
  const before = await watch.waitsFor(starting);
  const stream = await starting;
  until.release();
  const after = await watch.waitsFor(stream.until("turn.ended"));
  assert.equal(ending(stream), "completed");
  return { before, after };
}

function assertWaits(waits, before) {
  assert.deepEqual([waits.before.length, waits.after.length], [before, 0], JSON.stringify(waits));
}

async function chatWithOneTurn() {
  const chat = await visitorChat(stage, "open");
  await chat.queue(costing(100)).ask();
  await watch.quiet();
  return chat;
}

describe("a visitor waits for ledgers", () => {
  dailyTest("once in their first conversation, for their own and the operator's together", async () => {
    const chat = await visitorChat(stage, "open");
    using _ = watch.hold();
    const waits = await waitsOfTurn(chat);
    assertWaits(waits, 1);
    assert.deepEqual(waits.before[0].map((ledger) => ledger.split(":")[0]).toSorted(), ["operator", "user"]);
  });

  dailyTest("once in another new conversation, even with a round of tools", async () => {
    const chat = await visitorChat(stage, "open", await chatWithOneTurn());
    using _ = watch.hold();
    assertWaits(await waitsOfTurn(chat, toolRound), 1);
  });

  dailyTest("never in a later turn, even if the turn before has not been reported yet", async () => {
    const chat = await chatWithOneTurn();
    using _ = watch.hold();
    assertWaits(await waitsOfTurn(chat), 0);
    assertWaits(await waitsOfTurn(chat), 0);
  });

  dailyTest("never in the steps of a later turn", async () => {
    const chat = await chatWithOneTurn();
    using _ = watch.hold();
    assertWaits(await waitsOfTurn(chat, toolRound, toolRound), 0);
    assert.equal(chat.calls.length, 2);
  });
});
