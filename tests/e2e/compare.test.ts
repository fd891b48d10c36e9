import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Gate, textOf } from "./support/index.ts";
import { assertRefused } from "./support/readings.ts";
import { objectOf, shared, startStage } from "./support/stage.ts";
import { compare } from "./support/verify.ts";

const tools = { refund: "review" };
const output_schema = objectOf({ level: { type: "integer" }, note: { type: "string" } });
const stage = await shared(
  startStage((url) => ({
    vars: {
      PROVIDER_CHAT: { api: "chat" },
      AGENT_OLD: { provider: "chat", tools, instructions: "Old rules." },
      AGENT_NEW: { tools, instructions: "New rules." },
      AGENT_OLD_JSON: { provider: "chat", output_schema },
      AGENT_NEW_JSON: { output_schema },
      TOOL_REFUND: { parameters: { type: "object", properties: { order: {} } }, http: { url } },
    },
  })),
);
const { baton } = stage;

const refund = (order) => ({ call: "refund", arguments: { order } });
const level = (value, note = "") => JSON.stringify({ level: value, note });

/** A case's input, with what each agent replies to it. */
function scripted(old, next) {
  const chat = stage.chat("old");
  const scripts = { chat: [...old], responses: [...next] };
  chat.queue(
    ...[...old, ...next].map(() => (request) => {
      const reply = scripts[request.api].shift();
      return typeof reply === "function" ? reply() : reply;
    }),
  );
  return chat;
}

describe("compare", { concurrency: true }, () => {
  const refused = { http: { status: 401 } };
  for (const [what, suffix, old, next, differences, ignore] of [
    ["wording", "", ["Hello."], ["Good day."], []],
    ["the order of calls", "", [[refund(1), refund(2)], "Ok."], [[refund(2), refund(1)], "Ok."], []],
    ["the order of keys", "_json", [level(1)], ['{ "note": "", "level": 1.0 }'], []],
    ["an ignored field", "_json", [level(1, "a")], [level(1, "b")], [], ["note"]],
    [
      "arguments",
      "",
      [[refund(1)], "Ok."],
      [[refund(2)], "Ok."],
      [/^tool calls: refund\({"order":1}\) against refund\({"order":2}\)$/],
    ],
    ["a missing call", "", [[refund(1)], "Ok."], ["Ok."], [/^tool calls: refund.* against none$/]],
    ["a refusal", "", ["Sure."], [[{ refusal: "No." }]], [/^status: completed against refused$/]],
    [
      "truncation",
      "",
      [{ output: "It", incomplete: "max_output_tokens" }],
      ["It is."],
      [/^status: incomplete \(max_output_tokens\) against completed$/],
    ],
    [
      "a structured result",
      "_json",
      [level(1)],
      [level(2)],
      [/^output_json: {"level":1,.* against {"level":2,/],
    ],
    [
      "an ignored schema",
      "_json",
      [level(1)],
      ["Level one."],
      [/against failed \(output_invalid\)$/, /^output_json: .* against none$/],
    ],
    ["a failure of both", "", [refused], [refused], [/^both failed \(upstream_auth\)/]],
  ]) {
    test(`${differences.length > 0 ? "reports" : "passes over"} ${what}`, async () => {
      const input = scripted(old, next).greeting;
      const { cases, summary } = await compare(baton, `old${suffix}`, `new${suffix}`, [{ input, ignore }]);
      assert.equal(cases[0].differences.length, differences.length, cases[0].differences.join("; "));
      differences.forEach((pattern, index) => assert.match(cases[0].differences[index], pattern));
      assert.equal(summary.different, Math.sign(differences.length));
    });
  }

  test("plays several turns with canned outputs, runs no tool, and adds up each side's tokens", async () => {
    const side = (input, last) =>
      [[refund(1)], "Done.", last].map((output) => ({ output, usage: { input, output: 1 } }));
    const chat = scripted(side(10, "Bye."), side(200, [{ refusal: "No." }]));
    const one = { name: "Refund", turns: [chat.greeting, "Thanks."], tool_outputs: { refund: { paid: 5 } } };
    const { started, cases, summary } = await compare(baton, "old", "new", [one]);
    assert.deepEqual(started, { type: "started", a: "old", b: "new", cases: 1 });
    assert.deepEqual(
      [cases[0].name, cases[0].differences],
      ["Refund", ["turn 2: status: completed against refused"]],
    );
    assert.deepEqual([summary.a.usage.total_tokens, summary.b.usage.total_tokens], [33, 603]);
    assert.equal(summary.a.duration_ms, cases[0].a[0].duration_ms + cases[0].a[1].duration_ms);

    const [old, next] = ["/chat/completions", "/responses"].map((path) =>
      chat.requests.findLast((it) => it.path === path),
    );
    const story = [chat.greeting, "", '{"paid":5}', "Done.", "Thanks."];
    assert.deepEqual(old.context.map(textOf), ["Old rules.", ...story]);
    assert.deepEqual([next.body.instructions, next.context.map(textOf)], ["New rules.", story]);
    assert.deepEqual(stage.tools.calls, []);
    assert.ok(!baton.upstream.storedResponseIds().includes(next.responseId));
  });

  test("sends each result as it comes", async () => {
    const held = new Gate();
    const inputs = [scripted(["A."], ["A."]), scripted(["B."], [() => held.pass().then(() => "B.")])];
    const body = inputs.map(({ greeting }) => JSON.stringify({ input: greeting })).join("\r\n\r\n");
    const response = await baton.admin.fetch("POST", "/v1/admin/compare?a=old&b=new", {
      body: `\uFEFF${body}\r\n`,
    });
    let text = "";
    for await (const piece of response.body.pipeThrough(new TextDecoderStream())) {
      text += piece;
      if (text.includes('"type":"case"')) held.release();
    }
    assert.deepEqual(text.match(/"line":\d+/g), ['"line":1', '"line":3']);
  });

  test("names a bad line by its number, and sends nothing", async () => {
    const chat = stage.chat("old");
    const good = JSON.stringify({ input: chat.greeting });
    for (const bad of [
      "{input: 1}",
      '{"inpt": "Hi"}',
      '{"turns": []}',
      '{"input": "a", "turns": ["b"]}',
      '"Hi"',
    ]) {
      const result = await baton.admin.post("/v1/admin/compare?a=old&b=new", `${good}\n\n${bad}\n`);
      assertRefused(result, 400, "invalid_request");
      assert.match(result.body.error.message, /^Line 3: /);
    }
    assertRefused(await baton.admin.post("/v1/admin/compare?a=old", good), 400, "invalid_request");
    assert.deepEqual(chat.requests, []);
  });
});
