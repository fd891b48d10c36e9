// A request that does not end well is charged what the provider would bill for it.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { after, describe } from "node:test";
import {
  assertCharged,
  assertRefusedUntilMidnight,
  costing,
  dailyTest,
  textOfTokens,
  withPdf,
} from "./support/budgets.ts";
import { eventually, Gate } from "./support/index.ts";
import { ending } from "./support/readings.ts";
import { shared, startStage } from "./support/stage.ts";

const unreachable = createServer((socket) => socket.resetAndDestroy()).listen(0, "127.0.0.1");
await once(unreachable, "listening");
after(() => unreachable.close());

const stage = await shared(
  startStage(() => ({
    vars: {
      PROVIDER_CHAT: { api: "chat" },
      PROVIDER_GONE: { base_url: `http://127.0.0.1:${unreachable.address().port}/v1` },
      AGENT_OPEN: { visitors: true },
      AGENT_CHAT: { visitors: true, provider: "chat" },
      AGENT_GONE: { visitors: true, provider: "gone" },
      AGENT_KEPT: { visitors: true, budget: { daily_tokens: 250_000 } },
      AGENT_DELETED: { visitors: true, budget: { daily_tokens: 250_000 } },
    },
  })),
);
const { baton } = stage;
const figures = ({ input_tokens, output_tokens }) => [input_tokens, output_tokens];

describe("what the provider refused or never received", () => {
  const cases = [["open", 401], ["open", 429], ["open", 500], ["open", 503], ["gone"]];
  for (const [agent, status] of cases) {
    dailyTest(`costs nothing: ${status ?? "no connection"}`, async () => {
      const chat = stage.chat(agent);
      chat.respond = () => ({ http: { status } });
      // Two of these would be more than the user's budget.
      for (const _ of [1, 2]) {
        const { last } = await chat.turn(textOfTokens(chat, 150_000), { parent: null });
        assert.deepEqual([last.status, last.usage.total_tokens], ["failed", 0]);
        assert.notEqual(last.error.code, "budget_exceeded");
      }
      await assertCharged(baton, chat, 0);
    });
  }
});

describe("the last figures that the provider gave", () => {
  dailyTest("are used when a response fails", async () => {
    const response = {
      id: "resp_failed",
      status: "failed",
      output: [],
      error: { code: "server_error", message: "Something broke." },
      usage: { input_tokens: 7000, output_tokens: 900, total_tokens: 7900 },
    };
    const chat = stage
      .chat("open")
      .queue([{ event: { type: "response.failed", response } }], costing(100, 10));
    // The retry adds its own 100 and 10.
    assert.deepEqual(figures((await chat.turn()).last.usage), [7100, 910]);
    await assertCharged(baton, chat, 8010);
  });

  dailyTest("are used when a Chat stream with running usage is stopped", async () => {
    const chunk = (content, completion_tokens) => ({
      event: {
        object: "chat.completion.chunk",
        choices: [{ index: 0, delta: { content }, finish_reason: null }],
        usage: { prompt_tokens: 7000, completion_tokens, total_tokens: 7000 + completion_tokens },
      },
    });
    const chat = stage.chat("chat").queue([chunk("One", 400), chunk(" two", 900), { stall: {} }]);
    await (await chat.send()).until(({ delta }) => delta?.includes("two"));
    assert.deepEqual(figures((await chat.cancel()).usage), [7000, 900]);
    await assertCharged(baton, chat, 7900);
  });
});

describe("Stop before the last event of an answer about a PDF", () => {
  /** The provider is still held when this returns, so the turn did not wait for it. */
  async function readAndStop(chat, until) {
    chat.queue({ output: ["The answer.", { stall: { until } }], usage: { input: 299_990, output: 10 } });
    const stream = await chat.send(withPdf(chat, 2000));
    await stream.until("text.delta");
    await chat.cancel();
    assert.match(ending(await stream.collect()), /^cancelled/);
  }

  for (const agent of ["open", "chat"]) {
    dailyTest(
      `is charged in full to the user: ${agent === "chat" ? "Chat Completions" : "Responses"}`,
      async () => {
        const [chat, until] = [stage.chat(agent), new Gate()];
        await readAndStop(chat, until);
        const stopped = await chat.reloaded();
        until.release();
        await assertCharged(baton, chat, 300_000);
        assertRefusedUntilMidnight(await chat.post());
        assertRefusedUntilMidnight(await stage.chat(agent, { sub: chat.sub }).post());
        assert.equal((await chat.reloaded()).output_text, stopped.output_text);
      },
    );
  }

  for (const agent of ["kept", "deleted"]) {
    dailyTest(`is charged to the user and the agent when the conversation is ${agent}`, async () => {
      const [chat, until] = [stage.chat(agent), new Gate()];
      await readAndStop(chat, until);
      if (agent === "deleted") await chat.user.delete(chat.path);
      until.release();
      await assertCharged(baton, chat, 300_000);
      assertRefusedUntilMidnight(await stage.chat(agent, { sub: chat.sub }).post());
      await eventually(async () =>
        assertRefusedUntilMidnight(await stage.chat(agent).queue(costing(1)).post()),
      );
      const { conversations } = (await chat.user.get("/v1/conversations")).body;
      assert.equal(conversations.length, agent === "kept" ? 1 : 0);
    });
  }

  dailyTest("does not keep the provider writing if the request has no new attachment", async () => {
    const chat = stage.chat("open").queue(costing(2000), ["Half", { stall: {} }]);
    await chat.ask(withPdf(chat, 2000));
    await (await chat.send()).until("text.delta");
    await chat.cancel();
    await eventually(() => assert.ok(chat.requests[1].abortedAt));
  });
});
