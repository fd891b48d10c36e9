import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { API_KEY, startSimulator, textOf } from "./support/index.ts";
import { ending } from "./support/readings.ts";
import { shared, startStage } from "./support/stage.ts";

// An outage is remembered by model, so each test has models of its own.
const agent = (name, providers) => {
  const [primary, ...fallback] = providers.map((provider) => ({ provider, model: `${provider}-${name}` }));
  return [`AGENT_${name}`, { ...primary, fallback, instructions: "Be brief.", tools: { pay: "allow" } }];
};
const PAIRS = [
  ["openai", "chat"],
  ["chat", "openai"],
  ["openai", "other"],
];
const other = await startSimulator({ keys: ["other-key"] });
const stage = await shared(
  startStage((url) => ({
    otherUpstreams: [other],
    vars: {
      OTHER_KEY: "other-key",
      PROVIDER_OTHER: { base_url: other.url, key: "OTHER_KEY" },
      PROVIDER_CHAT: { base_url: other.url, key: "OTHER_KEY", api: "chat" },
      TOOL_PAY: { http: { url } },
      ...Object.fromEntries([
        ...PAIRS.map((pair) => agent(pair.join("_"), pair)),
        ...["down", "cut", "input", "back"].map((name) => agent(name, ["openai", "chat"])),
        agent("three", ["openai", "other", "chat"]),
      ]),
    },
  })),
);

const failure = { http: { status: 503 }, headers: { "retry-after-ms": "1" } };
const outage = [failure, failure, failure];
const providersAsked = (chat) => chat.requests.map(({ body }) => body.model.split("-")[0]);
const notices = (turn) => turn.ofType("notice").map(({ code }) => code);

function storyOf({ context }) {
  const told = context.filter(({ role }) => role !== "system");
  return told.map((item) => (item.type === "function_call" ? `${item.name}()` : textOf(item) || item.type));
}

describe("fallback", { concurrency: true }, () => {
  for (const [from, to] of PAIRS) {
    test(`from ${from} to ${to}, in a tool loop, carries the whole context and runs no tool again`, async () => {
      const chat = stage.chat(`${from}_${to}`);
      chat.queue(
        [{ reasoning: "Hm." }, "First."],
        [{ reasoning: "Pay." }, { call: "pay" }],
        ...outage,
        "Paid.",
      );
      chat.tool = () => "receipt 9";
      await chat.turn();
      const turn = await chat.turn({ input: "Pay it." });
      assert.deepEqual(
        [turn.last.output_text, notices(turn)],
        ["Paid.", ["provider_retry", "provider_fallback"]],
      );
      assert.deepEqual(providersAsked(chat), [...Array(5).fill(from), to]);
      const last = chat.requests.at(-1);
      assert.deepEqual(storyOf(last), [chat.greeting, "First.", "Pay it.", "pay()", "receipt 9"]);
      assert.equal(last.key, to === "openai" ? API_KEY : "other-key");
      assert.equal(last.body.instructions ?? last.body.messages[0].content, "Be brief.");
      assert.equal(chat.calls.length, 1);
      const purposes = (await chat.trace()).requests.map(({ purpose }) => purpose);
      assert.deepEqual(purposes, ["step", "step", "retry", "retry", "fallback"]);
    });
  }

  test("a provider that is down is skipped by the turns that follow, in any conversation", async () => {
    await stage
      .chat("down")
      .queue(...outage, "Here.")
      .turn();
    const next = stage.chat("down").queue("Here too.");
    assert.deepEqual(notices(await next.turn()), ["provider_fallback"]);
    assert.deepEqual(providersAsked(next), ["chat"]);
  });

  test("half an answer is taken back before the next provider's", async () => {
    const cut = { output: "Never mind all of these words", cut: { afterEvents: 7, clean: true } };
    const chat = stage.chat("cut").queue(cut, cut, cut, "Whole.");
    const turn = await chat.turn();
    assert.deepEqual([turn.text, notices(turn)], ["Whole.", ["provider_retry", "provider_fallback"]]);
    assert.deepEqual(storyOf(chat.requests.at(-1)), [chat.greeting]);
    assert.ok((await chat.reloaded()).events.some(({ code }) => code === "provider_fallback"));
  });

  test("goes down the list, with no retry of a spent quota, and fails with the last cause", async () => {
    const quota = { http: { status: 429, error: { code: "insufficient_quota" } } };
    const chat = stage.chat("three").queue(quota, { http: { status: 401 } }, ...outage);
    assert.equal(ending((await chat.turn()).last), "failed: upstream_error");
    assert.deepEqual(providersAsked(chat), ["openai", "other", "chat", "chat", "chat"]);
  });

  test("input that breaks a provider's policy is not taken to another", async () => {
    const chat = stage.chat("input").queue({ http: { status: 400, error: { code: "invalid_prompt" } } });
    assert.equal(ending((await chat.turn()).last), "failed: policy_violation");
    assert.deepEqual(providersAsked(chat), ["openai"]);
  });

  test("the next turn goes back, and the first provider learns what it missed", async () => {
    // A refusal of one request is no outage, so the first provider is not skipped.
    const refusal = { http: { status: 404, error: { code: "model_not_found" } } };
    const chat = stage.chat("back").queue("First.", refusal, [{ call: "pay" }], "Paid.", "Back.");
    chat.tool = () => "receipt 9";
    for (const input of [chat.greeting, "Pay it.", "Thanks."]) await chat.turn({ input });
    assert.deepEqual(providersAsked(chat), ["openai", "openai", "chat", "chat", "openai"]);
    const story = [chat.greeting, "First.", "Pay it.", "pay()", "receipt 9", "Paid.", "Thanks."];
    assert.deepEqual(storyOf(chat.requests.at(-1)), story);
  });
});
