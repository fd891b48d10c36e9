import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { eventually, Gate } from "./support/index.ts";
import { assertRefused, ending } from "./support/readings.ts";
import { shared, startStage } from "./support/stage.ts";

const CROWD = 200;
const CROWDS = [
  { agent: "each", budget: { user_daily_tokens: 20_000 }, output: 1000, sub: "one-user" },
  { agent: "small", budget: { daily_tokens: 20_000 }, output: 1000 },
  { agent: "large", budget: { daily_tokens: 2_000_000 }, output: 90_000 },
];
const stage = await shared(
  startStage(() => ({
    vars: {
      AGENT_METERED: { budget: { user_daily_tokens: 1000 }, tools: { calculator: "allow" } },
      ...Object.fromEntries(
        CROWDS.map(({ agent, budget, output }) => [
          `AGENT_${agent}`,
          { budget, params: { max_output_tokens: output } },
        ]),
      ),
    },
  })),
);
const { baton } = stage;

const secondsToMidnight = () => 86_400 - ((Date.now() / 1000) % 86_400);

/** Budgets start afresh at midnight UTC, so a failure proves nothing if midnight fell within the test. */
function dailyTest(name, body) {
  test(name, async (t) => {
    const day = new Date().getUTCDate();
    try {
      await body(t);
    } catch (error) {
      if (new Date().getUTCDate() === day) throw error;
      t.skip("Midnight UTC fell within the test.");
    }
  });
}

const costing = (input, output = "Ok.") => ({ output, usage: { input, output: 0 } });
const sum = [{ call: "calculator", arguments: { expression: "1 + 1" } }];

/** Until a step is settled its hold stands in the way, and then the wait is short. */
function assertSpentForToday(chat) {
  return eventually(async () => {
    const result = await chat.post();
    assertRefused(result, 429, "budget_exceeded");
    assert.ok(Math.abs(result.headers.get("retry-after") - secondsToMidnight()) < 30);
  });
}

describe("a user's daily budget", { concurrency: true }, () => {
  dailyTest("counts what was used, refuses until midnight once it is spent, and spares others", async () => {
    const chat = stage.chat("metered").queue(costing(100), costing(100), costing(800));
    for (const _ of [1, 2, 3]) assert.equal((await chat.turn()).last.status, "completed");
    await assertSpentForToday(chat);
    assert.equal(chat.requests.length, 3);
    assert.equal((await stage.chat("metered").turn()).last.status, "completed");
  });

  dailyTest("is not given back by deleting the conversation", async () => {
    const chat = stage.chat("metered").queue(costing(1000));
    await chat.turn();
    await chat.user.delete(chat.path);
    const next = stage.chat("metered", { sub: chat.sub });
    await assertSpentForToday(next);
    assert.deepEqual((await next.user.get("/v1/conversations")).body.conversations, []);
  });

  dailyTest("stops a tool loop between steps", async () => {
    const chat = stage.chat("metered").queue(costing(400, sum), costing(400, sum));
    assert.equal(ending((await chat.turn()).last), "failed: budget_exceeded");
    assert.equal(chat.requests.length, 2);
  });

  const long = { text: ["word ".repeat(1000)] };
  dailyTest("counts a cancelled step by estimate", async () => {
    const chat = stage.chat("metered").queue([long, { stall: {} }]);
    await (await chat.send()).until("text.delta");
    const { usage } = await chat.cancel();
    assert.deepEqual([usage.estimated, usage.output_tokens], [true, 1250]);
    await assertSpentForToday(chat);
  });

  dailyTest("counts a cut step by estimate, and so does not retry it for ever", async () => {
    const chat = stage.chat("metered").queue({ output: [long], cut: { afterEvents: 5, clean: true } });
    const { last } = await chat.turn();
    assert.deepEqual([ending(last), last.usage.output_tokens], ["failed: budget_exceeded", 1250]);
    await assertSpentForToday(chat);
  });

  dailyTest("does not count a request that the provider turned away", async () => {
    const chat = stage.chat("metered").queue({ http: { status: 401 } }, "Ok.");
    assert.equal((await chat.turn()).last.usage.total_tokens, 0);
    assert.equal((await chat.turn()).last.status, "completed");
  });
});

// The bound of docs/security.md: with max_output_tokens set, one request.
describe(`${CROWD} turns at once`, () => {
  for (const { agent, budget, output, sub } of CROWDS) {
    dailyTest(`overshoot ${JSON.stringify(budget)} by no more than one of their requests`, async (t) => {
      const until = new Gate();
      const chats = Array.from({ length: CROWD }, () => stage.chat(agent, sub && { sub }));
      const input = "12345678";
      const cost = output + 5;
      const reply = { output: [{ stall: { until } }, "Ok."], usage: { input: 5, output } };
      const responses = await Promise.all(
        chats.map((chat) => {
          chat.queue(reply);
          return chat.user.fetch("POST", `${chat.path}/turns`, {
            body: { agent, input: `${chat.id} ${input}` },
          });
        }),
      );
      until.release();
      const bodies = await Promise.all(responses.map((response) => response.text()));
      for (const [index, { status, headers }] of responses.entries()) {
        assert.match(
          bodies[index],
          status === 200 ? /"turn.ended".*"status":"completed"/ : /budget_exceeded/,
        );
        assert.ok(status === 200 || (status === 429 && headers.get("retry-after") > 0));
      }

      const [limit] = Object.values(budget);
      const ids = new Set(chats.map(({ id }) => id));
      const paidFor = baton.upstream.requests.filter(({ body }) =>
        ids.has(body.input?.[0].content?.split?.(" ")[0]),
      );
      const spent = paidFor.length * cost;
      t.diagnostic(`${paidFor.length} admitted, ${spent} tokens against ${limit}`);
      assert.ok(spent >= limit && spent <= limit + cost, `${spent} tokens`);
      await assertSpentForToday(stage.chat(agent, sub && { sub }));
      // The operator hears of one user's later turns only in a batch, but their own ledger is current.
      const query = sub ? `user=${sub}` : `agent=${agent}`;
      await eventually(async () => {
        const { rows } = (await baton.admin.get(`/v1/admin/usage?${query}`)).body;
        assert.equal(
          rows.reduce((total, { usage }) => total + usage.total_tokens, 0),
          spent,
        );
      });
    });
  }
});
