import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { startBaton } from "./support/index.ts";
import { assertSameAfterReload, ending, joinDeltas } from "./support/readings.ts";
import { objectOf, shared, startStage } from "./support/stage.ts";

const schema = objectOf({
  why: { type: "string" },
  level: { enum: ["low", "high"] },
  at: { type: "integer" },
});
const finding = { why: "Disk full", level: "high", at: 3 };
const json = JSON.stringify(finding);
const agent = { output_schema: schema, tools: { calculator: "allow" } };
const stage = await shared(
  startStage(() => ({
    vars: {
      PROVIDER_CHAT: { api: "chat" },
      AGENT_RESPONSES: { ...agent, params: { text: { verbosity: "low" } } },
      AGENT_CHAT: { ...agent, provider: "chat" },
      AGENT_PLAIN: { params: { reasoning: { summary: "auto" } } },
    },
  })),
);

describe("structured output", { concurrency: true }, () => {
  test("sends the schema with its keys in order, in each API's form", async () => {
    const [responses, chat] = [stage.chat("responses"), stage.chat("chat")];
    await Promise.all([responses.turn(), chat.turn()]);
    const format = { name: "answer", schema, strict: true };
    const [{ text }, { response_format }] = [responses.requests[0].body, chat.requests[0].body];
    assert.deepEqual(text, { verbosity: "low", format: { type: "json_schema", ...format } });
    assert.deepEqual(response_format, { type: "json_schema", json_schema: format });
    for (const sent of [text.format, response_format.json_schema]) {
      assert.equal(JSON.stringify(sent.schema), JSON.stringify(schema));
    }
  });

  for (const api of ["responses", "chat"]) {
    for (const [what, reply, outcome, text] of [
      ["valid JSON", json, "completed", json],
      ["a refusal", [{ refusal: "I will not." }], "refused", "I will not."],
      [
        "a cut-off",
        { output: '{"why": "Di', incomplete: "max_output_tokens" },
        "incomplete: max_output_tokens",
        '{"why": "Di',
      ],
      [
        "a cut-off that parses",
        { output: json, incomplete: "max_output_tokens" },
        "incomplete: max_output_tokens",
        json,
      ],
      ["a wrong value", json.replace("high", "grim"), "failed: output_invalid", json.replace("high", "grim")],
      ["prose", "The disk is full.", "failed: output_invalid", "The disk is full."],
    ]) {
      test(`on ${api}, ${what} is ${outcome}, and the next turn works`, async () => {
        const chat = stage.chat(api).queue(reply, json);
        const turn = await chat.turn();
        assert.deepEqual([ending(turn.last), turn.last.output_text], [outcome, text]);
        assert.equal(JSON.stringify(turn.last.output_json), outcome === "completed" ? json : undefined);
        await assertSameAfterReload(chat, turn);
        assert.deepEqual((await chat.turn()).last.output_json, finding);
      });
    }

    test(`on ${api}, only the final answer must fit`, async () => {
      const sum = { call: "calculator", arguments: { expression: "1 + 2" } };
      const turn = await stage.chat(api).queue(["Let me add.", sum], json).turn();
      assert.deepEqual(turn.last.output_json, finding);
    });
  }

  test("a schema that strict mode would refuse is explained when the configuration loads", async () => {
    const wrong = [
      [{ type: "array", items: { type: "string" } }, /type = "object" at the top level/],
      [{ ...schema, required: ["why"] }, /`level` in `required`/],
      [objectOf({ inner: { type: "object" } }), /\/properties\/inner.*additionalProperties = false/],
      [objectOf({ x: { oneOf: [{ type: "string" }] } }), /\/properties\/x.*`oneOf`/],
      [objectOf({ x: { type: "text" } }), /not a valid JSON Schema/],
      ...Object.entries({
        propertyNames: { maxLength: 9 },
        minProperties: 1,
        maxProperties: 1,
        contains: {},
        prefixItems: [{}],
        unevaluatedItems: false,
        unevaluatedProperties: false,
        dependencies: {},
      }).map(([keyword, value]) => [{ ...schema, [keyword]: value }, new RegExp(`not allow \`${keyword}\``)]),
    ];
    const vars = wrong.map(([output_schema], index) => [`AGENT_A${index}`, { model: "m", output_schema }]);
    await using baton = await startBaton({ vars: Object.fromEntries(vars) });
    const { problems } = (await baton.client().get("/health")).body;
    for (const [index, [, explanation]] of wrong.entries()) {
      assert.match(
        problems.find((it) => it.startsWith(`AGENT_A${index}: output_schema: `)),
        explanation,
      );
    }
  });
});

describe("reasoning and commentary", { concurrency: true }, () => {
  test("stream apart from the answer, and are not part of it", async () => {
    const chat = stage.chat("plain");
    chat.queue([
      { reasoning: "Think it over." },
      { text: "One moment.", phase: "commentary" },
      { text: "Forty-two.", phase: "final_answer" },
    ]);
    const turn = await chat.turn();
    assert.deepEqual(chat.requests[0].body.reasoning, { summary: "auto" });
    assert.equal(joinDeltas(turn.events, "reasoning.delta"), "Think it over.");
    const said = (phase) =>
      joinDeltas(
        turn.events.filter((event) => event.phase === phase),
        "text.delta",
      );
    assert.deepEqual([said("commentary"), said(undefined)], ["One moment.", "Forty-two."]);
    assert.equal(turn.last.output_text, "Forty-two.");
    await assertSameAfterReload(chat, turn);
  });

  test("commentary does not spoil a structured answer", async () => {
    const turn = await stage
      .chat("responses")
      .queue([{ text: "Hm.", phase: "commentary" }, json])
      .turn();
    assert.deepEqual(turn.last.output_json, finding);
  });
});
