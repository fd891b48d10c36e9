// Which requests a budget lets in.
import assert from "node:assert/strict";
import { describe } from "node:test";
import {
  assertRefusedUntilMidnight,
  costing,
  dailyTest,
  textOfTokens,
  visitorChat,
  withPdf,
} from "./support/budgets.ts";
import { shared, startStage } from "./support/stage.ts";

const stage = await shared(
  startStage(() => ({
    vars: {
      AGENT_DEFAULTS: { visitors: true },
      AGENT_SMALL: { budget: { user_daily_tokens: 3000 } },
      AGENT_TINY: { budget: { user_daily_tokens: 900 } },
      AGENT_COMMON: { budget: { daily_tokens: 3000 } },
    },
  })),
);

describe("a request", () => {
  dailyTest("from a visitor that is too large for their budget cannot switch the agent off", async () => {
    for (let attempt = 0; attempt < 10; attempt++) {
      const visitor = await visitorChat(stage, "defaults");
      assertRefusedUntilMidnight(await visitor.queue(costing(500_000)).post(textOfTokens(visitor, 500_000)));
      assert.equal(visitor.requests.length, 0);
    }
    await stage.chat("defaults").ask();
    await (await visitorChat(stage, "defaults")).ask();
  });

  for (const [agent, owner] of [
    ["small", "user"],
    ["common", "agent"],
  ]) {
    dailyTest(`is admitted only if its input fits what is left of the ${owner}'s budget`, async () => {
      const first = stage.chat(agent).queue(costing(2000));
      await first.ask();
      const next = stage.chat(agent, owner === "user" ? { sub: first.sub } : {});
      assertRefusedUntilMidnight(await next.post(textOfTokens(next, 1100)));
      assert.equal(next.requests.length, 0);
      // The 2,048 tokens that are held for the answer need not fit.
      await next.ask(textOfTokens(next, 800));
    });
  }

  dailyTest("counts a PDF at a token for each 64 bytes", async () => {
    const chat = stage.chat("small");
    assertRefusedUntilMidnight(await chat.post(withPdf(chat, 64 * 3100)));
    await chat.queue(costing(10)).ask(withPdf(chat, 64 * 2800));
  });

  dailyTest("counts even the smallest PDF as 1,000 tokens", async () => {
    const chat = stage.chat("tiny");
    assertRefusedUntilMidnight(await chat.post(withPdf(chat, 64)));
    await chat.ask();
  });
});
