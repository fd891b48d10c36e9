import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { agent, Chat } from "./support/chat.ts";
import { each, ending } from "./support/readings.ts";
import { shared, startChats, startChatTools } from "./support/stage.ts";
import { eventually, Gate } from "./support/index.ts";

const tools = await shared(startChatTools());
const baton = await shared(
  startChats({
    vars: {
      TOOL_READ: { http: { method: "GET", url: tools.url }, timeout_ms: 600_000 },
      TOOL_REFUND: { http: { url: tools.url }, timeout_ms: 600_000 },
      AGENT_CHAT: agent({ tools: { read: "allow", refund: "allow" } }),
      AGENT_THRIFTY: agent({ on_disconnect: "cancel", tools: { refund: "allow" } }),
    },
  }),
);
const never = () => new Gate().pass();
const aborted = (request) => eventually(() => assert.ok(request.abortedAt));
const ended = (chat) => eventually(() => chat.logged("turn")[0] ?? assert.fail("The turn goes on."));

describe("cancel", { concurrency: true }, () => {
  test("hangs up on the provider, keeps the partial text, and counts an estimate", async () => {
    const chat = new Chat(baton).queue([{ reasoning: "Hm" }, "Once upon", { call: "refund" }, { stall: {} }]);
    const turn = await chat.send("A story");
    await turn.until("tool.started");
    const reply = await chat.cancel(turn);
    await aborted(chat.requests[0]);
    assert.deepEqual((await turn.collect()).last, reply);
    assert.deepEqual(
      [ending(turn), reply.output_text, reply.usage.estimated],
      ["cancelled: user", "Once upon", true],
    );
    assert.ok(reply.usage.input_tokens > 0 && reply.usage.output_tokens > 0);
    assert.deepEqual([each(turn, "tool.result", "status"), chat.calls], [["cancelled"], []]);
    await chat.ask("Go on");
    assert.deepEqual(chat.seen, ["user: A story", "assistant: Once upon", "user: Go on"]);
  });

  test("hangs up on a provider that has not yet answered", async () => {
    const chat = new Chat(baton).queue(never);
    const turn = await chat.send("One");
    const request = await eventually(() => chat.requests[0] ?? assert.fail());
    assert.equal((await chat.cancel(turn)).status, "cancelled");
    await aborted(request);
  });

  test("ends the wait before a retry", async () => {
    const chat = new Chat(baton).queue({ http: { status: 429 }, headers: { "retry-after": "4" } });
    const turn = await chat.send("One");
    await eventually(() => assert.equal(chat.requests[0].status, 429));
    assert.equal((await chat.cancel(turn)).status, "cancelled");
    assert.equal(chat.requests.length, 1);
  });

  test("hangs up on tools, and tells the model which may have had an effect", async () => {
    const chat = new Chat(baton).queue([{ call: "read" }, { call: "refund" }]);
    chat.tool = never;
    const turn = await chat.send("Refund me");
    await turn.until("tool.called");
    await eventually(() => assert.equal(chat.calls.length, 2));
    await chat.cancel(turn);
    await Promise.all(chat.calls.map(aborted));
    assert.deepEqual(each(await turn.collect(), "tool.result", "status"), ["cancelled", "unknown"]);
    await chat.ask("Well?");
    assert.equal(chat.requests[1].body.previous_response_id, chat.requests[0].responseId);
    assert.equal(chat.seen[3], "output: The call has no result: the user stopped the turn.");
    assert.match(chat.seen[4], /the user stopped the turn\. It may have taken effect/);
    assert.equal(chat.calls.length, 2);
  });

  test("of a turn that is over changes nothing, and leaves the next one running", async () => {
    const until = new Gate();
    const chat = new Chat(baton).queue("First", [{ stall: { until } }, "Second"]);
    const first = await chat.ask("One");
    const second = await chat.send("Two");
    assert.deepEqual(await chat.cancel(first), first.last);
    until.release();
    assert.equal(ending(await second.collect()), "completed");
  });

  test("at any moment ends the turn once, with every call answered", async () => {
    const cancelAfter = async (_, events) => {
      const chat = new Chat(baton).queue(["Looking", { call: "read" }, { call: "refund" }], "Done now");
      const turn = await chat.send("One");
      await turn.until((event) => turn.events.length > events || event.type === "turn.ended");
      const replies = await Promise.all([chat.cancel(turn), chat.cancel(turn)]);
      await turn.collect();
      assert.deepEqual([...turn.ofType("turn.ended"), turn.last], replies);
      assert.deepEqual(
        each(turn, "tool.result", "call_id").toSorted(),
        each(turn, "tool.started", "call_id").toSorted(),
      );
      chat.queue("Fine", "Fine");
      await chat.ask("Two");
      assert.deepEqual(
        chat.requests.flatMap((request) => request.refusal ?? []),
        [],
      );
    };
    await Promise.all(Array.from({ length: 15 }, cancelAfter));
  });
});

describe("a disconnect", { concurrency: true }, () => {
  test("is recorded, and the turn and its tools go on without the browser", async () => {
    const chat = new Chat(baton).queue(
      { output: ["word ".repeat(60), { call: "refund" }], paceMs: 50 },
      "Refunded",
    );
    const turn = await chat.send("Refund me");
    await turn.until("text.delta");
    turn.abort();
    assert.partialDeepStrictEqual(await ended(chat), { status: "completed", disconnects: 1 });
    assert.deepEqual([(await chat.history()).turns[0].output_text, chat.calls.length], ["Refunded", 1]);
  });

  test('cancels the turn under on_disconnect = "cancel", even in a silence', async () => {
    const chat = new Chat(baton, "thrifty").queue(["Once upon", { stall: {} }]);
    const turn = await chat.send("A story");
    await turn.until("text.delta");
    turn.abort();
    await aborted(chat.requests[0]);
    const replay = await (await chat.resume(turn)).collect();
    assert.deepEqual([ending(replay), replay.last.output_text], ["cancelled: disconnected", replay.text]);
    await chat.ask("Go on");
  });

  test("of a caller that waits for JSON cancels it too", async () => {
    const [chat, leaving] = [new Chat(baton, "thrifty").queue([{ stall: {} }]), new AbortController()];
    const reply = chat.user.turnAsJson(
      chat.id,
      { agent: "thrifty", input: "Hi" },
      { signal: leaving.signal },
    );
    await eventually(() => assert.equal(chat.requests.length, 1));
    leaving.abort();
    await assert.rejects(reply, { name: "AbortError" });
    assert.equal((await ended(chat)).reason, "disconnected");
  });
});
