// Visitors can always get a new identity, so they share one cap that leaves room for signed-in users.
import assert from "node:assert/strict";
import { describe } from "node:test";
import { assertRefusedUntilMidnight, costing, dailyTest, visitorChat } from "./support/budgets.ts";
import { ending } from "./support/readings.ts";
import { startStage } from "./support/stage.ts";

const TURN = 10_000;
const start = (budget) =>
  startStage(() => ({
    vars: { AGENT_OPEN: { visitors: true, budget, params: { max_output_tokens: TURN } } },
  }));

/** Each newcomer takes one turn that costs `TURN`, until one is refused. */
async function countAdmitted(newcomer) {
  for (let admitted = 0; admitted < 20; admitted++) {
    const result = await (await newcomer()).queue(costing(0, TURN)).post();
    if (result.status !== 200) {
      assertRefusedUntilMidnight(result);
      return admitted;
    }
    assert.equal(ending(result.body), "completed");
  }
  return assert.fail("Nobody was refused.");
}

describe("visitors together", () => {
  for (const [share, budget, turns] of [
    ["80% by default", {}, 8],
    ["visitor_daily_tokens", { visitor_daily_tokens: 3 * TURN }, 3],
  ]) {
    dailyTest(`get ${share}, and signed-in users get the rest`, async () => {
      await using stage = await start({ daily_tokens: 10 * TURN, ...budget });
      assert.equal(await countAdmitted(() => visitorChat(stage, "open")), turns);
      assert.equal(await countAdmitted(() => stage.chat("open")), 10 - turns);
    });
  }

  dailyTest("get nothing once signed-in users have spent the whole budget", async () => {
    await using stage = await start({ daily_tokens: 2 * TURN });
    assert.equal(await countAdmitted(() => stage.chat("open")), 2);
    assert.equal(await countAdmitted(() => visitorChat(stage, "open")), 0);
  });
});
