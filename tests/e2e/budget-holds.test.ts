// What running requests hold of a budget must come back, and must not pass for spending.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { costing, dailyTest, textOfTokens, usageByUser } from "./support/budgets.ts";
import { eventually, Gate } from "./support/index.ts";
import { ObjectWatch } from "./support/object-watch.ts";
import { assertRefused, ending, refusal } from "./support/readings.ts";
import { shared, startStage } from "./support/stage.ts";

const BUDGET = 20_000;
const watch = new ObjectWatch();
const stage = await shared(
  startStage((url) => ({
    watch,
    vars: {
      AGENT_WORDY: { visitors: true, params: { max_output_tokens: 128_000 } },
      AGENT_OWN: { budget: { user_daily_tokens: 2000 } },
      AGENT_COMMON: { budget: { daily_tokens: 2000 } },
      AGENT_LOOKS: { budget: { user_daily_tokens: BUDGET }, tools: { look: "allow" } },
      TOOL_LOOK: { http: { url }, max_output_bytes: 100_000 },
    },
  })),
);

const heldAt = (until) => ({ ...costing(10), output: [{ stall: { until } }, "Ok."] });
const outcome = (result) => (result.status === 200 ? ending(result.body) : refusal(result));

dailyTest(
  "45 turns that each hold 128,000 tokens all get their answer under the default budget",
  async () => {
    const until = new Gate();
    const chats = Array.from({ length: 45 }, () => stage.chat("wordy").queue(heldAt(until)));
    const posts = chats.map((chat) => chat.post());
    // The budget has room for 40 such holds, so the others have to wait.
    const full = eventually(() =>
      assert.ok(chats.filter(({ requests }) => requests.length > 0).length >= 40),
    );
    // The pause gives a refusal the time to arrive. A turn that waits passes however long it is.
    await Promise.race([full.then(() => sleep(1000)), ...posts]).finally(() => until.release());
    assert.deepEqual(new Set((await Promise.all(posts)).map(outcome)), new Set(["completed"]));
  },
);

for (const [agent, owner] of [
  ["own", "user"],
  ["common", "agent"],
]) {
  /** The first chat's running request holds more than the whole budget. */
  async function blockedChat(until) {
    const running = stage.chat(agent).queue(heldAt(until));
    const stream = await running.send();
    await until.reached;
    return [stream, stage.chat(agent, owner === "user" ? { sub: running.sub } : {}).queue(costing(10))];
  }

  dailyTest(`a turn waits for room if only a hold fills the ${owner}'s budget`, async () => {
    const until = new Gate();
    const [stream, blocked] = await blockedChat(until);
    const posting = blocked.post();
    await watch.nextRequest();
    // This gives a refusal the time to arrive. A turn that waits passes however long it is.
    await Promise.race([posting, sleep(1000)]);
    const sentEarly = blocked.requests.length;
    until.release();
    await stream.collect();
    assert.deepEqual([sentEarly, outcome(await posting)], [0, "completed"]);
  });

  dailyTest(
    `a hold that stays on the ${owner}'s budget gives a refusal that says to try again soon`,
    async () => {
      const until = new Gate();
      const [stream, blocked] = await blockedChat(until);
      const result = await blocked.post();
      until.release();
      await stream.collect();
      assertRefused(result, 429, "budget_exceeded");
      const wait = Number(result.headers.get("retry-after"));
      assert.ok(wait > 0 && wait <= 60, `Retry-After is ${wait}.`);
      assert.doesNotMatch(result.body.error.message, /used up/i);
      await blocked.ask();
    },
  );
}

/** The tool's long output makes the next step ask a ledger for more, and Stop lands before the answer does. */
async function stopWhileReserving(chat) {
  const tool = new Gate();
  chat.tool = () => tool.pass().then(() => "abc ".repeat(BUDGET / 2));
  const stream = await chat.queue({ ...costing(10), output: [{ call: "look" }] }, [{ stall: {} }]).send();
  await tool.reached;
  await sleep(100);
  {
    using _ = watch.hold();
    const asking = watch.nextRequest();
    tool.release();
    await asking;
    // Stop may itself wait for the ledger, so the ledger is not held for good.
    await Promise.race([chat.cancel(), sleep(500)]);
  }
  assert.match(ending(await stream.collect()), /^cancelled/);
}

dailyTest("Stop during a reservation leaves no hold behind, and costs nothing", async () => {
  const sub = "stops-often";
  for (let turn = 0; turn < 11; turn++) await stopWhileReserving(stage.chat("looks", { sub }));
  await eventually(async () => {
    assert.deepEqual(await usageByUser(stage.baton, `user=${sub}`), { [sub]: { turns: 11, tokens: 110 } });
  });
  const chat = stage.chat("looks", { sub });
  await chat.ask(textOfTokens(chat, BUDGET - 500));
});
