// An edit, a regeneration or a retry can drop words, but not effects: what a tool did stays known.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { agent } from "./support/chat.ts";
import { eventually, Gate } from "./support/index.ts";
import { assertSameAfterReload, each, ending, joinDeltas } from "./support/readings.ts";
import { objectOf, shared, startStage } from "./support/stage.ts";
import { partsOf, postMessages, userMessage } from "./support/use-chat.ts";

const stage = await shared(
  startStage((url) => ({
    vars: {
      REVIEW_WEBHOOK_URL: `${url}/hook`,
      REVIEW_WEBHOOK_SECRET: "Vq7Lm2Xc9Tb4Ns8Kd1Rf6Hw3Zp0Gy5Ja",
      AGENT_ALLOW: agent({ tools: { refund: "allow", look: "allow" } }),
      AGENT_DISCREET: agent({ tools: { refund: "allow" }, state: "pointer", resume_seconds: 2 }),
      AGENT_ASK: agent({ tools: { refund: "ask", look: "allow" } }),
      AGENT_REVIEW: agent({ tools: { refund: "review" } }),
      TOOL_REFUND: {
        parameters: objectOf({ order: { type: "string" }, amount: { type: "number" } }),
        http: { url: `${url}/refund` },
      },
      TOOL_LOOK: { http: { url: `${url}/look`, method: "GET" } },
    },
  })),
);

const REFUND = { call: "refund", arguments: { order: "A-17", amount: 25 } };
const SAME_REFUND_REORDERED = { call: "refund", arguments: '{ "amount": 25, "order": "A-17" }' };
const OTHER_REFUND = { call: "refund", arguments: { order: "A-17", amount: 26 } };
const LOOK = { call: "look" };
const OUT_OF_QUOTA = { http: { status: 402 } };
const FROM_THE_START = { parent: null };

const callsTo = (chat, path) => chat.calls.filter((call) => call.path === path);
const refunds = (chat) => callsTo(chat, "/refund");
const results = (turn) => turn.ofType("tool.result").map(({ status, recorded }) => [status, recorded]);
const approval = (waiting) => ({ call_id: waiting.last.calls[0].call_id, approved: true });

/** Each refund gets its own receipt, so that a recorded result cannot pass for a new one. */
function shopper(agent) {
  const chat = stage.chat(agent);
  chat.tool = ({ path }) => (path === "/refund" ? `Receipt R-${refunds(chat).length}` : "In stock");
  return chat;
}

/** A chat whose first turn made the refund, after whatever decision its agent needs. */
async function refunded(agent) {
  const chat = shopper(agent).queue([REFUND], "Refunded.");
  const first = await chat.turn("Refund me");
  if (agent === "ask") await chat.answer(approval(first));
  if (agent === "review") await chat.review({ answers: [approval(first)] });
  assert.deepEqual([(await chat.reloaded()).status, refunds(chat).length], ["completed", 1]);
  return chat;
}

/** The wording is free, but the model must learn which tool ran, with what, and what came of it. */
function assertTellsOfRefund(line, result = /Receipt R-1/) {
  for (const fact of [/^user: /, /refund/, /A-17/, /25/, result]) assert.match(line, fact);
}

function assertRanBefore(earlier, status, since) {
  assert.deepEqual(earlier, { at: earlier?.at, status });
  assert.ok(since <= earlier.at && earlier.at <= Date.now(), `${earlier.at} is not after ${since}`);
}

describe("a turn that replaces one with a refund", { concurrency: true }, () => {
  for (const [how, input] of [
    ["regenerated", "Refund me"],
    ["edited", "Refund me, please"],
  ]) {
    test(`tells the model of the refund when it is ${how}`, async () => {
      const chat = await refunded("allow");
      await chat.queue("It is done already.").ask(input, FROM_THE_START);
      assert.deepEqual(chat.seen.slice(1), [`user: ${input}`]);
      assertTellsOfRefund(chat.seen[0]);
      assert.equal((await chat.reloaded()).input, input);
    });
  }

  test("tells the model of a refund that a later turn of the old branch made", async () => {
    const chat = shopper("allow").queue("A", "B", [REFUND], "Refunded.", "C");
    const first = await chat.ask("One");
    await chat.ask("Two");
    await chat.ask("Refund me");
    await chat.ask("Two, edited", { parent: first.turnId });
    assert.deepEqual(chat.seen.toSpliced(2, 1), ["user: One", "assistant: A", "user: Two, edited"]);
    assertTellsOfRefund(chat.seen[2]);
  });

  for (const agent of ["allow", "ask", "review"]) {
    test(`gives the same call its recorded result under "${agent}", and asks nobody`, async () => {
      const chat = (await refunded(agent)).queue([SAME_REFUND_REORDERED], "Refunded, as I said.");
      const again = await chat.turn("Refund me", FROM_THE_START);
      assert.deepEqual([ending(again), refunds(chat).length], ["completed", 1]);
      assert.deepEqual(results(again), [["ok", true]]);
      assert.match(chat.outputs.join(), /Receipt R-1/);
      await assertSameAfterReload(chat, again);
    });
  }

  test("still knows of the refund when it is replaced in its turn", async () => {
    const chat = await refunded("allow");
    await chat.queue("It is done already.").ask("Refund me", FROM_THE_START);
    for (let round = 0; round < 2; round++) {
      const again = await chat.queue([REFUND], "Refunded.").ask("Refund me", FROM_THE_START);
      assert.deepEqual([refunds(chat).length, results(again)], [1, [["ok", true]]]);
      assertTellsOfRefund(chat.seen[0]);
      assert.equal(chat.seen[1], "user: Refund me");
    }
  });

  test("does not repeat a call that may have run", async () => {
    const chat = shopper("allow").queue([REFUND], [REFUND], "Please check.");
    const held = new Gate();
    chat.tool = () => held.pass();
    await chat.send("Refund me");
    await held.reached;
    await chat.cancel();
    chat.tool = () => "A second refund";
    const again = await chat.ask("Refund me", FROM_THE_START);
    assert.deepEqual([refunds(chat).length, results(again)], [1, [["unknown", true]]]);
    assertTellsOfRefund(chat.seen[0], /may have/);
    assert.match(chat.outputs.join(), /may have/);
  });

  test("runs a call with other arguments", async () => {
    const chat = (await refunded("allow")).queue([REFUND, OTHER_REFUND], "Both are done.");
    await chat.ask("Refund me", FROM_THE_START);
    assert.deepEqual(
      refunds(chat).map(({ body }) => body.amount),
      [25, 26],
    );
  });

  test("is followed by a message that asks again, which runs the call under a new key", async () => {
    const chat = (await refunded("allow")).queue([REFUND], "Refunded.", [REFUND], "Refunded twice.");
    await chat.ask("Refund me", FROM_THE_START);
    const later = await chat.ask("Refund me a second time");
    const keys = refunds(chat).map(({ headers }) => headers["idempotency-key"]);
    assert.deepEqual([keys.length, new Set(keys).size], [2, 2]);
    assert.deepEqual([results(later), chat.outputs.at(-1)], [[["ok", undefined]], "Receipt R-2"]);
  });
});

describe("a turn that replaces one with no effects", { concurrency: true }, () => {
  test("runs an idempotent call again, and tells the model nothing", async () => {
    const chat = shopper("allow").queue([LOOK], "In stock.", [LOOK], "Still in stock.");
    await chat.ask("Look");
    const again = await chat.ask("Look", FROM_THE_START);
    assert.deepEqual([chat.calls.length, results(again)], [2, [["ok", undefined]]]);
    assert.deepEqual(chat.seen, ["user: Look", "call: look {}", "output: In stock"]);
  });

  test("asks afresh about a call that was denied", async () => {
    const chat = shopper("ask").queue([REFUND], "As you wish.", [REFUND]);
    await chat.answer({ ...approval(await chat.turn("Refund me")), approved: false });
    const [call] = (await chat.turn("Refund me", FROM_THE_START)).last.calls;
    assert.deepEqual([call.needs, call.ran_before, chat.seen], ["approval", undefined, ["user: Refund me"]]);
  });
});

describe("whoever decides on a call that ran before is told so", { concurrency: true }, () => {
  test("the user, who can still approve it", async () => {
    const since = Date.now();
    const chat = (await refunded("ask")).queue("It is done already.", [REFUND, OTHER_REFUND]);
    await chat.ask("Refund me", FROM_THE_START);
    const waiting = await chat.turn("Refund me a second time");
    const [same, other] = waiting.last.calls;
    assertRanBefore(same.ran_before, "ok", since);
    assert.equal(other.ran_before, undefined);
    assert.deepEqual((await chat.reloaded()).events.at(-1), waiting.last);
    await chat.answer(approval(waiting));
    assert.equal(refunds(chat).length, 2);
  });

  test("the operator, in the list of reviews and by the webhook", async () => {
    const since = Date.now();
    const chat = (await refunded("review")).queue("It is done already.", [REFUND]);
    await chat.ask("Refund me", FROM_THE_START);
    const [{ call_id, ran_before }] = (await chat.turn("Refund me a second time")).last.calls;
    assertRanBefore(ran_before, "ok", since);
    await eventually(async () => {
      const { reviews } = (await stage.baton.admin.get("/v1/admin/reviews")).body;
      const announced = callsTo(chat, "/hook").map(({ body }) => body.data);
      for (const list of [reviews, announced]) {
        assert.deepEqual(list.find((review) => review.call_id === call_id)?.ran_before, ran_before);
      }
    });
  });

  test("a useChat page, by a data part", async () => {
    const since = Date.now();
    const chat = (await refunded("ask")).queue("It is done already.", [REFUND]);
    await chat.ask("Refund me", FROM_THE_START);
    const messages = [userMessage("m2", "Refund me a second time")];
    const parts = await partsOf(postMessages(chat.user, "ask", { id: chat.id, messages }));
    const call_id = parts.find(({ type }) => type === "tool-approval-request").toolCallId;
    const told = parts.filter(({ type }) => type === "data-ran-before");
    const at = told[0]?.data.at;
    assert.deepEqual(told, [{ type: "data-ran-before", id: call_id, data: { call_id, at, status: "ok" } }]);
    assertRanBefore({ at, status: "ok" }, "ok", since);
  });
});

describe("trying a failed turn again", { concurrency: true }, () => {
  const WORK_SO_FAR = [
    "user: Refund me",
    "call: look {}",
    "output: In stock",
    'call: refund {"order":"A-17","amount":25}',
    "output: Receipt R-1",
  ];

  async function failedAfterRefund() {
    const chat = shopper("ask").queue([LOOK], [REFUND], OUT_OF_QUOTA);
    const failed = await chat.answer(approval(await chat.turn("Refund me")));
    assert.equal(ending(failed), "failed: quota_exceeded");
    return chat;
  }

  test("goes on from its tool results, and shows them again", async () => {
    const chat = await failedAfterRefund();
    const again = await chat.queue("Refunded.").ask("Refund me", FROM_THE_START);
    assert.deepEqual(chat.seen, WORK_SO_FAR);
    assert.deepEqual([again.text, chat.calls.length, chat.requests.length], ["Refunded.", 2, 4]);

    const beforeNewStep = again.events.slice(0, again.types.lastIndexOf("step.started"));
    const shown = (type, field) => beforeNewStep.filter((it) => it.type === type).map((it) => it[field]);
    assert.deepEqual(shown("tool.started", "name"), ["look", "refund"]);
    assert.deepEqual(shown("tool.called", "arguments"), [{}, REFUND.arguments]);
    assert.deepEqual(shown("tool.result", "status"), ["ok", "ok"]);
    assert.deepEqual(shown("tool.result", "call_id"), each(again, "tool.started", "call_id"));
    await assertSameAfterReload(chat, again);

    await chat.ask("Thanks");
    assert.deepEqual(chat.seen, [...WORK_SO_FAR, "assistant: Refunded.", "user: Thanks"]);
  });

  test("goes on from them after a second failure too", async () => {
    const chat = (await failedAfterRefund()).queue(OUT_OF_QUOTA, "Refunded.");
    assert.equal(ending(await chat.turn("Refund me", FROM_THE_START)), "failed: quota_exceeded");
    await chat.ask("Refund me", FROM_THE_START);
    assert.deepEqual([chat.seen, chat.calls.length], [WORK_SO_FAR, 2]);
  });

  test("goes on from them with the same picture, however that is sent, but not with another", async () => {
    const withPicture = (picture) => [
      { type: "text", text: "Refund me" },
      { type: "image", ...picture },
    ];
    const upload = (base64) => withPicture({ url: `data:image/png;base64,${base64}` });
    const chat = shopper("allow").queue([REFUND], OUT_OF_QUOTA, OUT_OF_QUOTA, OUT_OF_QUOTA, "Done.");
    const [{ file_id }] = each(await chat.turn({ input: upload("AAAA") }), "turn.started", "input")[0].slice(
      1,
    );
    for (const input of [upload("AAAA"), withPicture({ file_id })]) {
      await chat.turn({ input, ...FROM_THE_START });
      assert.equal(chat.seen.at(-1), "output: Receipt R-1");
    }
    await chat.ask({ input: upload("BBBB"), ...FROM_THE_START });
    assertTellsOfRefund(chat.seen[0]);
  });

  test("leaves no result unerased under `pointer`, even after a second failure", async () => {
    const chat = stage.chat("discreet").queue([REFUND], OUT_OF_QUOTA, OUT_OF_QUOTA, "Refunded.");
    chat.tool = () => "Receipt for Zebedee";
    await chat.turn("Refund me");
    await chat.turn("Refund me", FROM_THE_START);
    await chat.ask("Refund me", FROM_THE_START);
    assert.equal(chat.seen.at(-1), "output: Receipt for Zebedee");
    await eventually(() => assert.ok(!stage.baton.storedText().includes("Zebedee")));
  });

  test("with other words starts over, and tells the model of the refund", async () => {
    const chat = await failedAfterRefund();
    await chat.queue("It is done already.").ask("Refund me, please", FROM_THE_START);
    assert.deepEqual(chat.seen.slice(1), ["user: Refund me, please"]);
    assertTellsOfRefund(chat.seen[0]);
  });
});

describe("useChat", { concurrency: true }, () => {
  const post = (chat, text, fields = {}) =>
    postMessages(chat.user, "allow", { id: chat.id, messages: [userMessage("m1", text)], ...fields });

  for (const [how, text, fields] of [
    ["regenerates", "Refund me", { trigger: "regenerate-message" }],
    ["edits", "Refund me, please", { messageId: "m1" }],
  ]) {
    test(`${how} a turn without a second refund`, async () => {
      const chat = shopper("allow").queue([REFUND], "Refunded.", [REFUND], "Refunded, as I said.");
      await partsOf(post(chat, "Refund me"));
      const again = await partsOf(post(chat, text, fields));
      assert.deepEqual([joinDeltas(again, "text-delta"), refunds(chat).length], ["Refunded, as I said.", 1]);
      assertTellsOfRefund(chat.seen[0]);
      assert.equal(chat.seen[1], `user: ${text}`);
    });
  }

  test("attaches a repeated message to its turn, during it and after it", async () => {
    const until = new Gate();
    const chat = shopper("allow").queue(["Only", { stall: { until } }, " once"]);
    const first = await post(chat, "Hello");
    await until.reached;
    const during = await post(chat, "Hello");
    until.release();
    const streams = await Promise.all([first, during].map(partsOf));
    streams.push(await partsOf(post(chat, "Hello")));
    assert.equal(chat.requests.length, 1);
    for (const parts of streams) assert.equal(joinDeltas(parts, "text-delta"), "Only once");
    assert.deepEqual((await chat.reloaded()).siblings, [streams[0][0].messageId]);
  });
});
