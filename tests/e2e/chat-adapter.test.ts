import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { startSimulator } from "./support/index.ts";
import { ending, joinDeltas } from "./support/readings.ts";
import { objectOf, shared, startStage } from "./support/stage.ts";

const DIALECTS = ["reasoning_content", "reasoning", "reasoning_details", "content_parts"];
const dialects = await Promise.all(DIALECTS.map((reasoningDialect) => startSimulator({ reasoningDialect })));
const agent = {
  instructions: "Be brief.",
  tools: { stock: "allow" },
  params: { max_output_tokens: 500, reasoning: { effort: "low" }, temperature: 0.5 },
};
const parameters = objectOf({ item: { type: "string" } });
const stage = await shared(
  startStage((url) => ({
    otherUpstreams: dialects,
    vars: {
      PROVIDER_CHAT: { api: "chat" },
      PROVIDER_FUSSY: { api: "chat", omit: ["stream_options", "temperature"] },
      AGENT_RESPONSES: agent,
      AGENT_CHAT: { ...agent, provider: "chat" },
      AGENT_FUSSY: { ...agent, provider: "fussy" },
      TOOL_STOCK: { description: "In stock?", parameters, show_output: true, http: { url: `${url}/{item}` } },
      ...Object.fromEntries(
        DIALECTS.flatMap((name, index) => [
          [`PROVIDER_${name}`, { api: "chat", base_url: dialects[index].url }],
          [`AGENT_${name}`, { provider: name }],
        ]),
      ),
    },
  })),
);

const stock = (item) => ({ call: "stock", arguments: { item } });
const usage = { input: 100, cached: 64, output: 20, reasoning: 5 };

describe("Chat Completions", { concurrency: true }, () => {
  test("gets instructions, tools, params and parallel calls in its own form", async () => {
    const chat = stage.chat("chat").queue(["Looking.", stock("tea"), stock("jam")], "Both.");
    chat.tool = ({ path }) => `some ${path.slice(1)}`;
    await chat.turn();
    const { messages, ...fields } = chat.requests[1].body;
    assert.deepEqual(fields, {
      model: "any",
      stream: true,
      stream_options: { include_usage: true },
      max_completion_tokens: 500,
      reasoning_effort: "low",
      temperature: 0.5,
      tools: [
        {
          type: "function",
          function: { name: "stock", description: "In stock?", parameters, strict: false },
        },
      ],
    });
    const [system, user, assistant, ...outputs] = messages;
    assert.deepEqual([system, user.content], [{ role: "system", content: "Be brief." }, chat.greeting]);
    assert.equal(assistant.content, "Looking.");
    assert.deepEqual(
      assistant.tool_calls.map(({ id, function: call }) => [
        call.arguments,
        outputs.find(({ tool_call_id }) => tool_call_id === id).content,
      ]),
      [
        ['{"item":"tea"}', "some tea"],
        ['{"item":"jam"}', "some jam"],
      ],
    );
  });

  for (const [what, outcome, ...replies] of [
    [
      "a tool loop",
      "completed",
      { output: [{ reasoning: "Hm." }, "Looking.", stock("tea")] },
      { output: "Yes." },
    ],
    ["a refusal", "refused", { output: [{ refusal: "No." }] }],
    ["truncation", "incomplete: max_output_tokens", { output: "It was", incomplete: "max_output_tokens" }],
    ["a filtered answer", "incomplete: content_filter", { output: "It was", incomplete: "content_filter" }],
  ]) {
    test(`shows the browser ${what} just as the Responses API does`, async () => {
      const shown = async (api) => {
        const chat = stage.chat(api).queue(...replies.map((reply) => ({ ...reply, usage })));
        assert.equal(ending((await chat.turn()).last), outcome);
        const events = (await chat.reloaded()).events.slice(1);
        return JSON.parse(JSON.stringify(events, (key, value) => (key.endsWith("_id") ? "id" : value)));
      };
      assert.deepEqual(await shown("chat"), await shown("responses"));
    });
  }

  for (const dialect of DIALECTS) {
    test(`reads reasoning from ${dialect}`, async () => {
      const turn = await stage
        .chat(dialect)
        .queue([{ reasoning: "Think it over." }, "Yes."])
        .turn();
      assert.deepEqual([joinDeltas(turn.events, "reasoning.delta"), turn.text], ["Think it over.", "Yes."]);
    });
  }

  test("leaves think tags in the text, once the answer has begun", async () => {
    const text = "Write <think>Hm.</think> Yes.";
    assert.equal((await stage.chat("chat").queue(text).turn()).last.output_text, text);
  });

  test("omits the fields that a server refuses, and estimates usage that does not come", async () => {
    const chat = stage.chat("fussy").queue("Yes.");
    const { last } = await chat.turn();
    const { stream_options, temperature, reasoning_effort } = chat.requests[0].body;
    assert.deepEqual([stream_options, temperature, reasoning_effort], [undefined, undefined, "low"]);
    assert.deepEqual([last.status, last.usage.estimated, last.usage.output_tokens], ["completed", true, 1]);
  });
});
