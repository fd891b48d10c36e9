import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { agent, Chat } from "./support/chat.ts";
import { each } from "./support/readings.ts";
import { shared, startChats, startChatTools } from "./support/stage.ts";
import { eventually, Gate, textOf } from "./support/index.ts";

const tools = await shared(startChatTools());
const parameters = { type: "object", properties: { key: { type: "string" } }, required: ["key"] };
const read = { parameters, http: { method: "GET", url: `${tools.url}/read` } };
const write = { parameters, http: { url: `${tools.url}/write` } };
const allowed = [
  "read",
  "shown",
  "small",
  "write",
  "hasty_read",
  "hasty_write",
  "calculator",
  "current_time",
];
const baton = await shared(
  startChats({
    vars: {
      AGENT_CHAT: agent({
        tools: { ...Object.fromEntries(allowed.map((name) => [name, "allow"])), banned: "deny" },
      }),
      TOOL_READ: read,
      TOOL_SHOWN: { ...read, show_output: true, label: "Look-up" },
      TOOL_SMALL: { ...read, max_output_bytes: 10 },
      TOOL_WRITE: write,
      TOOL_BANNED: write,
      TOOL_HASTY_READ: { ...read, timeout_ms: 300 },
      TOOL_HASTY_WRITE: { ...write, timeout_ms: 300 },
    },
  }),
);
const call = (name, key = "a") => ({ call: name, arguments: { key } });
const never = () => new Gate().pass();

/** One call, and what the browser and the model learn of it. */
async function outcome(part, tool, fields?) {
  const chat = new Chat(baton).queue([part], "Noted");
  chat.tool = tool;
  const turn = await chat.ask("Go", fields);
  const [result] = turn.ofType("tool.result");
  return { chat, turn, result, told: chat.seen.at(-1).replace("output: ", "") };
}

describe("the tool loop", { concurrency: true }, () => {
  test("runs a response's calls together, and answers each by its id", async () => {
    const keys = ["a", "b", "c"];
    const gates = Object.fromEntries(keys.map((key) => [key, new Gate()]));
    const chat = new Chat(baton).queue(keys.map((key) => ({ ...call("read", key), callId: `id_${key}` })));
    chat.tool = ({ query }) => gates[query.key].pass().then(() => `value of ${query.key}`);
    const turn = await chat.send("Go");
    // None has answered yet, so all three are in flight at once.
    await eventually(() => assert.equal(chat.calls.length, 3));
    for (const key of keys.toReversed()) {
      gates[key].release();
      const { call_id } = await turn.until("tool.result");
      assert.equal(
        turn.ofType("tool.called").find((called) => called.call_id === call_id).arguments.key,
        key,
      );
    }
    assert.equal((await turn.collect()).last.status, "completed");
    assert.deepEqual(
      Object.fromEntries(chat.requests[1].body.input.map((item) => [item.call_id, textOf(item)])),
      {
        id_a: "value of a",
        id_b: "value of b",
        id_c: "value of c",
      },
    );
  });

  test("goes on for as many rounds as it takes, under its own ids when the provider reuses one", async () => {
    const rounds = ["a", "b", "c", "d"].map((key) => ({
      output: [{ ...call("write", key), callId: "call_0" }],
      usage: { input: 10, output: 1 },
    }));
    const chat = new Chat(baton).queue(...rounds, { output: "Done", usage: { input: 20, output: 2 } });
    const turn = await chat.ask("Go");
    const ids = each(turn, "tool.called", "call_id");
    assert.deepEqual(each(turn, "step.started", "step"), [1, 2, 3, 4, 5]);
    assert.equal(new Set([...ids, "call_0"]).size, 5);
    assert.deepEqual(
      chat.calls.map(({ headers, body }) => [headers["idempotency-key"], body.key]),
      ids.map((id, index) => [id, "abcd"[index]]),
    );
    assert.deepEqual([turn.last.usage.input_tokens, turn.last.usage.output_tokens], [60, 6]);
  });

  test("shows a call as it forms, and its output only if the tool allows", async () => {
    const shown = await outcome(call("shown", "a long enough key"), () => ({ stock: 3 }));
    const { call_id } = shown.result;
    assert.deepEqual(shown.turn.ofType("tool.started"), [
      { type: "tool.started", call_id, name: "shown", label: "Look-up", runs: "server" },
    ]);
    assert.equal(each(shown.turn, "tool.arguments.delta", "delta").join(""), '{"key":"a long enough key"}');
    assert.deepEqual(shown.result, { type: "tool.result", call_id, status: "ok", output: { stock: 3 } });

    const hidden = await outcome(call("read"), () => "margin 40%");
    assert.equal(hidden.told, "margin 40%");
    assert.doesNotMatch(JSON.stringify([hidden.turn.events, await hidden.chat.history()]), /margin/);
  });

  for (const [name, part, status, told] of [
    ["broken JSON", { call: "write", arguments: '{"key":' }, "invalid_arguments", /not JSON/],
    ["a wrong type", call("write", 7), "invalid_arguments", /at \/key, .*string/],
    ["a missing argument", { call: "write" }, "invalid_arguments", /missing.*key/],
    ["an unknown tool", call("wrte"), "error", /no tool called wrte.*write/],
    ["a denied tool", call("banned"), "denied", /not allowed/],
  ]) {
    test(`explains ${name} to the model, and sends nothing`, async () => {
      const got = await outcome(part, () => "ran");
      assert.deepEqual([got.result.status, got.chat.calls], [status, []]);
      assert.match(got.told, told);
      assert.deepEqual(
        got.chat.requests[0].body.tools.map((tool) => tool.name).toSorted(),
        allowed.toSorted(),
      );
    });
  }

  for (const [status, body, result, told] of [
    [404, "No such order", "error", "The tool failed with HTTP 404: No such order"],
    [
      500,
      "stack trace",
      "unknown",
      "The call was sent, but it has no result: the tool failed with HTTP 500. It may have taken effect. " +
        "Do not repeat it without checking, or asking the user.",
    ],
    [204, null, "ok", "Done (HTTP 204, with no body)."],
  ]) {
    test(`tells the model of a tool's ${status}, and does not call again`, async () => {
      const got = await outcome(
        call("write"),
        () => new Response(body, { status, headers: { location: "/b" } }),
      );
      assert.deepEqual([got.result.status, got.told, got.chat.calls.length], [result, told, 1]);
    });
  }

  test("reports a timeout, as unknown if the call may have had an effect", async () => {
    const [safe, risky] = await Promise.all([
      outcome(call("hasty_read"), never),
      outcome(call("hasty_write"), never),
    ]);
    assert.deepEqual([safe.result.status, risky.result.status], ["timeout", "unknown"]);
    assert.equal(safe.told, "The call has no result: it timed out after 300 ms.");
    assert.match(risky.told, /timed out after 300 ms\. It may have taken effect/);
    await Promise.all([...safe.chat.calls, ...risky.chat.calls].map(({ closed }) => closed));
  });

  test("cuts a long output at a whole character, and marks the cut", async () => {
    const { told } = await outcome(call("small"), () => "日本語のテキスト".repeat(100));
    assert.equal(told, "日本語\n[Cut: the output is longer than 10 bytes.]");
  });

  test("stops reading an output that never ends", async () => {
    const endless = new ReadableStream({ pull: (stream) => stream.enqueue(Buffer.alloc(16_384, "x")) });
    const { told, chat } = await outcome(call("read"), () => new Response(endless));
    assert.equal(told, `${"x".repeat(65_536)}\n[Cut: the output is longer than 65536 bytes.]`);
    await chat.calls[0].closed;
  });

  test("has a calculator", async () => {
    const calculate = (expression) => outcome({ call: "calculator", arguments: { expression } });
    assert.equal((await calculate("(1234 * 5678 - 2) / 2 ^ 2")).told, "1751662.5");
    assert.equal((await calculate("1 / 0")).result.status, "error");
    assert.equal((await calculate("(".repeat(5000))).result.status, "error");
  });

  test("tells the time in the zone asked for, or else the user's", async () => {
    const time = (given) =>
      outcome({ call: "current_time", arguments: given }, null, { timezone: "Asia/Kathmandu" });
    const before = Date.now() - 1000;
    const [tokyo, own] = [
      (await time({ timezone: "Asia/Tokyo" })).result.output,
      (await time("")).result.output,
    ];
    assert.deepEqual([tokyo.time.slice(-6), own.time.slice(-6)], ["+09:00", "+05:45"]);
    assert.ok(before <= Date.parse(tokyo.time) && Date.parse(tokyo.time) <= Date.now() + 1000, tokyo.time);
    const weekday = new Date(tokyo.time).toLocaleDateString("en", {
      weekday: "long",
      timeZone: "Asia/Tokyo",
    });
    assert.equal(tokyo.weekday, weekday);
    assert.equal((await time({ timezone: "Mars/Olympus" })).result.status, "error");
  });
});
