// What any release stored must open whole, and go on.
import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { test } from "node:test";
import {
  INTERRUPTED_USER,
  readResting,
  REFUND,
  RESTING_USER,
  startEventful,
} from "../stored-formats/eventful.ts";
import { ADMIN_PATH, currentFormat, PICTURE, readAll, SUBJECT, VARS } from "../stored-formats/sample.ts";
import { each, ending, joinDeltas, lines } from "./support/readings.ts";
import { eventually, startBaton } from "./support/index.ts";
import { partsOf, postMessages, userMessage } from "./support/use-chat.ts";

const samples = globSync(join(import.meta.dirname, "../stored-formats/*/shown.json")).map((file) => ({
  name: basename(dirname(file)),
  storage: join(dirname(file), "storage"),
  shown: JSON.parse(readFileSync(file, "utf8")),
}));
const isEventful = ({ name }) => name.endsWith("-eventful");

test("there are samples of the format that is written now", async () => {
  const format = await currentFormat();
  for (const wanted of [`${format}`, `${format}-eventful`]) {
    const isThere = samples.some(({ name }) => name === wanted);
    assert.ok(isThere, `Make the sample ${wanted} with: scripts/run node tests/stored-formats/make.ts`);
  }
});

for (const { name, storage, shown } of samples.filter((sample) => !isEventful(sample))) {
  test(`format ${name} opens whole, and its conversations go on`, async () => {
    await using baton = await startBaton({ vars: VARS, storage });
    const user = baton.user(SUBJECT);
    assert.partialDeepStrictEqual(await readAll(baton), shown);

    const repeat = await user.turn("talk", "What is 6 * 7?", { headers: { "idempotency-key": "first" } });
    assert.deepEqual([repeat.text, baton.upstream.requests], ["It is 42.", []]);
    assert.equal((await user.turn("talk", "Thanks.")).last.status, "completed");
    const { body, context } = baton.upstream.requests.at(-1);
    assert.equal(body.instructions, "Be brief.");
    assert.ok(JSON.stringify(body).includes(PICTURE));
    assert.deepEqual(lines(context), [
      "user: What is 6 * 7?",
      'call: calculator {"expression":"6 * 7"}',
      "output: 42",
      "assistant: It is 42.",
      "user: Auf Deutsch?\n",
      "assistant: Ein Punkt. ✓",
      "user: Thanks.",
    ]);

    const { turn_id, calls } = shown[`${ADMIN_PATH}/conversations/waiting`].turns[0].events.at(-1);
    const approve = (need) => [
      { call_id: calls.find(({ needs }) => needs === need).call_id, approved: true },
    ];
    await (await user.answer("waiting", turn_id, approve("approval"))).collect();
    const path = `${ADMIN_PATH}/conversations/waiting/turns/${turn_id}/answers`;
    const rest = await baton.admin.stream("POST", path, { body: { answers: approve("review") } });
    assert.equal((await rest.collect()).last.status, "completed");
    await eventually(async () =>
      assert.deepEqual((await baton.admin.get("/v1/admin/reviews")).body.reviews, []),
    );
  });
}

for (const { name, storage, shown } of samples.filter(isEventful)) {
  test(`format ${name} opens whole, and its conversations go on`, async (t) => {
    await using world = await startEventful(storage);
    const { baton, tools, fixed } = world;
    const [user, { upstream }] = [baton.user(RESTING_USER), baton];
    const lastContext = () => lines(upstream.requests.at(-1).context);

    /** Says something, and returns what the model saw. One request shows that no repair was made again. */
    async function seenAfter(id, input) {
      const before = upstream.requests.length;
      assert.equal(ending(await user.turn(id, input)), "completed");
      assert.equal(upstream.requests.length, before + 1);
      return lastContext();
    }

    /** Reads on from where the reader was at the kill, and returns all that it has then seen. */
    async function readOn(id) {
      const { turnId, lastId, events } = shown.interrupted[id];
      const stream = await baton.user(INTERRUPTED_USER).resume(id, turnId, lastId);
      stream.events.push(...events);
      return stream.collect();
    }

    // The interrupted turns come first. They go on by themselves, and would take replies meant for others.
    await t.test("a turn that was killed while it streamed text starts its step again", async () => {
      const turn = await readOn("streaming");
      assert.deepEqual([ending(turn), turn.text], ["completed", "Your name is Ada."]);
      assert.deepEqual(each(turn, "step.discarded", "step"), [1]);
      const { turns } = (await baton.user(INTERRUPTED_USER).history("streaming")).body;
      assert.deepEqual(
        turns.map(({ output_text }) => output_text),
        ["Hello, Ada.", "Your name is Ada."],
      );
      assert.doesNotMatch(JSON.stringify(turns), /Half-said/);
    });

    await t.test("a turn that was killed during a refund does not send it again", async () => {
      const turn = await readOn("calling");
      assert.deepEqual([ending(turn), each(turn, "tool.result", "status")], ["completed", ["unknown"]]);
      assert.deepEqual(each(turn, "tool.result", "call_id"), each(turn, "tool.called", "call_id"));
      assert.match(turn.text, /It may have taken effect/);
      assert.deepEqual(tools.calls, []);
    });

    await t.test("the conversations at rest show all that they did", async () => {
      assert.partialDeepStrictEqual(await readResting(baton), shown.resting);
    });

    await t.test("a summary still stands for the older turns", async () => {
      const [summary, ...rest] = await seenAfter("summarised", "What is my name?");
      assert.match(summary, /^user: .*The user's name is Ada/s);
      assert.deepEqual(rest, ["user: Thanks", "assistant: You said: Thanks", "user: What is my name?"]);
    });

    await t.test("a withheld output stays withheld", async () => {
      const seen = await seenAfter("repaired", "Go on");
      assert.deepEqual(seen.slice(0, 2), ["user: Look", "call: look {}"]);
      assert.match(seen[2], /^output: .*withheld/);
    });

    await t.test("a rejected turn stays out of the context", async () => {
      assert.deepEqual(await seenAfter("rejected", "Go on"), [
        "user: My name is Ada",
        "assistant: Hello, Ada.",
        "user: Sorry",
        "assistant: You said: Sorry",
        "user: Go on",
      ]);
    });

    await t.test("a useChat message is edited by its id", async () => {
      const messages = [userMessage("second-message", "What is my name?")];
      const edit = postMessages(user, "shop", { id: "use-chat", messageId: "second-message", messages });
      assert.equal(joinDeltas(await partsOf(edit), "text-delta"), "Your name is Ada.");
      assert.deepEqual(lastContext(), [
        "user: My name is Ada",
        "assistant: Hello, Ada.",
        "user: What is my name?",
      ]);
      const { body } = await user.get("/v1/ai-sdk/shop/use-chat/messages");
      assert.deepEqual(
        body.messages.filter(({ role }) => role === "user").map(({ id }) => id),
        ["first-message", "second-message"],
      );
    });

    await t.test("an erased conversation goes on from the provider's copy", async () => {
      assert.equal(ending(await user.turn("erased", "Go on")), "completed");
      const [{ body }] = fixed.requests;
      assert.match(body.previous_response_id, /^resp_/);
      assert.equal(body.previous_response_id, shown.resting.erased.pointer.response_id);
      assert.deepEqual(lines(body.input), ["user: Go on"]);
      await eventually(async () => {
        const { turns } = (await user.history("erased")).body;
        assert.deepEqual(
          turns.map(({ erased }) => erased),
          [true, true],
        );
      });
    });

    await t.test("a waiting turn takes the browser's output, and keeps the result that it had", async () => {
      const { turn_id, calls } = shown.resting.waiting.history.turns[0].events.at(-1);
      const rest = await user.answer("waiting", turn_id, [{ call_id: calls[0].call_id, output: "Oslo" }]);
      assert.equal((await rest.collect()).text, "Results: Receipt R-1; Oslo");
      assert.deepEqual(tools.calls, []);
    });

    await t.test("a refund is not made again when its turn is regenerated", async () => {
      upstream.queue([REFUND], "Refunded, as I said.");
      const again = await user.turn("refunded", { input: "Refund me", parent: null });
      assert.deepEqual([ending(again), tools.calls.length], ["completed", 0]);
      assert.partialDeepStrictEqual(again.ofType("tool.result"), [{ status: "ok", recorded: true }]);
      const seen = lastContext();
      for (const fact of [/^user: /, /refund/, /A-17/, /Receipt R-1/]) assert.match(seen[0], fact);
      assert.match(seen.at(-1), /^output: .*Receipt R-1/s);
    });
  });
}
