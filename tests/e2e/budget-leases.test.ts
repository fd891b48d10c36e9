// Tokens that are lent to conversations and users neither cause a false refusal nor get round a budget.
import assert from "node:assert/strict";
import {
  assertCharged,
  assertRefusedUntilMidnight,
  costing,
  dailyTest,
  textOfTokens,
} from "./support/budgets.ts";
import { ObjectWatch } from "./support/object-watch.ts";
import { refusal } from "./support/readings.ts";
import { startStage } from "./support/stage.ts";

const start = (agent, watch) => startStage(() => ({ watch, vars: { AGENT_CHAT: agent } }));
const OWNERS = [
  { setting: "user_daily_tokens", idle: "conversations", claims: { sub: "one-user" } },
  { setting: "daily_tokens", idle: "users", claims: {} },
];

for (const { setting, idle, claims } of OWNERS) {
  dailyTest(`idle ${idle} give way to a request that needs the rest of ${setting}`, async () => {
    await using stage = await start({ budget: { [setting]: 100_000 } });
    const chats = Array.from({ length: 30 }, () => stage.chat("chat", claims));
    for (const chat of chats) await chat.queue(costing(10)).ask();
    const large = stage.chat("chat", claims).queue(costing(99_700));
    await large.ask(textOfTokens(large, 99_500));
    for (const chat of chats) assertRefusedUntilMidnight(await chat.post());
  });

  dailyTest(`a lowered ${setting} takes effect at once, and forgets nothing`, async () => {
    const agent = (limit) => ({ budget: { [setting]: limit }, params: { max_output_tokens: 10_000 } });
    await using stage = await start(agent(5_000_000));
    const chats = Array.from({ length: 8 }, () => stage.chat("chat", claims));
    // The operator has not yet heard of a user's second turn when the budget is lowered.
    for (const chat of [...chats, ...chats]) await chat.queue(costing(0, 10_000)).ask();
    for (const chat of chats) await assertCharged(stage.baton, chat, claims.sub ? 160_000 : 20_000);

    await stage.baton.restart({ AGENT_CHAT: agent(160_000) });
    for (const chat of [...chats, stage.chat("chat", claims)]) assertRefusedUntilMidnight(await chat.post());

    await stage.baton.restart({ AGENT_CHAT: agent(170_000) });
    await stage.chat("chat", claims).queue(costing(0, 10_000)).ask();
    assertRefusedUntilMidnight(await chats[0].post());
  });
}

dailyTest(
  "while the operator's ledger is down, turns are admitted from a sixteenth of the budget",
  async () => {
    const watch = new ObjectWatch();
    await using stage = await start(
      { budget: { daily_tokens: 1_600_000 }, params: { max_output_tokens: 10_000 } },
      watch,
    );
    watch.isDown = (ledger) => ledger !== "standby" && !ledger.startsWith("user:");
    const newcomer = () => stage.chat("chat").queue(costing(0, 10_000));
    // The standby cannot recall, so a whole reservation must fit in its 100,000 tokens.
    for (let turn = 0; turn < 9; turn++) await newcomer().ask();
    assert.ok(watch.asked.entries.includes("standby"));

    const late = newcomer();
    assert.match(refusal(await late.post()), /^(429|503) /);
    assert.equal(late.requests.length, 0);
    watch.isDown = () => false;
    await newcomer().ask();
  },
);
