import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { eventually } from "./support/index.ts";
import { assertRefused } from "./support/readings.ts";
import { shared, startStage } from "./support/stage.ts";
import { jsonLines } from "./support/verify.ts";

const agent = { tools: { look: "allow", refund: "review" } };
const stage = await shared(
  startStage((url) => ({
    analytics: "METRICS",
    vars: {
      ...Object.fromEntries(
        ["A", "B", "COUNTED", "MEASURED", "ERASED"].map((name) => [`AGENT_${name}`, agent]),
      ),
      TOOL_LOOK: { http: { url } },
      TOOL_REFUND: { http: { url } },
    },
  })),
);
const { baton } = stage;

const costing = (input, output = "Ok.") => ({
  output,
  usage: { input, cached: 2, output: 10, reasoning: 3 },
});
const pick = (object, names) => Object.fromEntries(names.map((name) => [name, object[name]]));
const PDF = `data:application/pdf;base64,${btoa("%PDF-1.7")}`;

/** Added up over days, since midnight may fall within a test. */
async function usageRows(query) {
  const totals = {};
  for (const { agent: name, user, turns, usage } of (await baton.admin.get(`/v1/admin/usage?${query}`)).body
    .rows) {
    const [oldTurns, oldTokens] = totals[`${name} ${user?.subject}`] ?? [0, 0];
    totals[`${name} ${user?.subject}`] = [oldTurns + turns, oldTokens + usage.total_tokens];
  }
  return totals;
}

describe("the operator", { concurrency: true }, () => {
  test("can trace a turn's requests, retries, repairs, tools and usage", async () => {
    const chat = stage.chat("a");
    const busy = { http: { status: 503, error: { message: "Overloaded" } } };
    const lost = { http: { status: 400, error: { code: "previous_response_not_found" } } };
    chat.queue(busy, costing(100, [{ call: "look" }]), lost, costing(200));
    chat.tool = () => new Promise((resolve) => setTimeout(resolve, 150, new Response("No", { status: 404 })));
    const turn = await chat.turn();
    const trace = await chat.trace();
    const facts = trace.requests.map((it) => [
      it.step,
      it.purpose,
      it.chained,
      it.status,
      it.usage.total_tokens,
    ]);
    assert.deepEqual(facts, [
      [1, "step", false, "failed", 0],
      [1, "retry", false, "completed", 110],
      [2, "step", true, "failed", 0],
      [2, "rebuild", false, "completed", 210],
    ]);
    assert.deepEqual(
      trace.requests.map((it) => [it.upstream_request_id, it.response_id]),
      chat.requests.map((it) => [it.requestId, it.responseId ?? null]),
    );
    assert.deepEqual(pick(trace.requests[0].error, ["http_status", "message"]), {
      http_status: 503,
      message: "Overloaded",
    });
    assert.deepEqual(pick(trace, ["request_id", "response_id", "usage"]), {
      request_id: turn.response.headers.get("x-request-id"),
      response_id: chat.requests[3].responseId,
      usage: turn.last.usage,
    });
    const [call] = trace.calls;
    assert.deepEqual(
      [call.name, call.status, call.explanation],
      ["look", "error", "The tool failed with HTTP 404: No"],
    );
    assert.ok(call.duration_ms >= 140 && call.started_at + call.duration_ms <= trace.ended_at);
  });

  test("sees usage by day, agent and user", async () => {
    const [ann, again, elsewhere] = ["counted", "counted", "b"].map((name) =>
      stage.chat(name, { sub: "ann" }),
    );
    const bob = stage.chat("counted", { sub: "bob" });
    for (const [chat, input] of [
      [ann, 100],
      [ann, 200],
      [again, 400],
      [elsewhere, 800],
      [bob, 1600],
    ]) {
      await chat.queue(costing(input)).turn();
    }
    await again.user.delete(again.path);
    await eventually(async () => {
      // Ann's later turns reach the operator in a batch, for which usage-batches.test.ts waits.
      const byAgent = await usageRows("agent=counted");
      assert.deepEqual(Object.keys(byAgent).toSorted(), ["counted ann", "counted bob"]);
      assert.deepEqual(byAgent["counted bob"], [1, 1610]);
      assert.deepEqual(await usageRows("user=ann"), { "counted ann": [3, 730], "b ann": [1, 810] });
    });
    const [{ day }] = (await baton.admin.get("/v1/admin/usage?user=bob")).body.rows;
    assert.ok(Date.now() - Date.parse(day) < 86_500_000);
    assert.deepEqual(await usageRows(`user=bob&from=${day}&to=${day}`), { "counted bob": [1, 1610] });
    for (const range of ["to=2020-01-01", "from=2999-01-01"]) assert.deepEqual(await usageRows(range), {});
    assertRefused(await baton.admin.get("/v1/admin/usage?from=yesterday"), 400, "invalid_request");
  });

  test("gets a data point and a log line for each request and each turn", async () => {
    const chat = stage.chat("measured").queue(costing(100, [{ call: "look" }]), { http: { status: 401 } });
    await chat.turn();
    await baton.dataPoints.find(({ indexes, blobs }) => indexes[0] === "measured" && blobs[0] === "turn");
    const points = baton.dataPoints.entries.filter(({ indexes }) => indexes[0] === "measured");
    assert.deepEqual(
      points.map(({ blobs, doubles }) => [...blobs, ...doubles.slice(2)]),
      [
        ["step", "completed", "", "openai", "any", 100, 10, 2, 3],
        ["step", "failed", "upstream_auth", "openai", "any", 0, 0, 0, 0],
        ["turn", "failed", "upstream_auth", "openai", "any", 100, 10, 2, 3],
      ],
    );
    const lines = baton.logs.entries
      .filter((line) => line.includes(chat.turnId))
      .map((line) => JSON.parse(line));
    assert.deepEqual(
      points.map(({ blobs, doubles }) => [blobs[0], ...doubles.slice(0, 2)]),
      lines.map((line) => [line.event, line.duration_ms, line.first_token_ms ?? 0]),
    );
    const key = `pointer:${lines[0].user}:${chat.id}`;
    await eventually(async () => assert.equal((await (await baton.kv()).get(key, "json")).agent, "measured"));
  });

  test("can export all of one user: every branch, hidden outputs and files", async () => {
    const [first, second] = ["a", "b"].map((name) => stage.chat(name, { sub: "cat/é|1" }));
    first.queue([{ call: "look" }], "Seen.", "Another way.").tool = () => "hidden output";
    await first.configure({ instructions: "Own." });
    await first.turn();
    await first.turn({ parent: null });
    await second.turn({ input: [{ type: "file", url: PDF }] });
    const lines = await jsonLines(await baton.admin.fetch("GET", `${first.userPath}/export`));
    const types = ["user", "conversation", "turn", "file", "conversation", "turn", "turn"];
    assert.deepEqual(
      lines.map(({ type }) => type),
      types,
    );
    assert.deepEqual([lines[0].user.subject, lines[3].url, lines[4].instructions], ["cat/é|1", PDF, "Own."]);
    assert.deepEqual(
      lines.slice(5).map((turn) => turn.output_text),
      ["Seen.", "Another way."],
    );
    assert.match(JSON.stringify(lines[5].items), /hidden output/);
  });

  test("can erase one user everywhere, with turns still open, and keeps the totals", async () => {
    const [done, running, waiting] = [1, 2, 3].map(() => stage.chat("erased", { sub: "dan" }));
    const spared = stage.chat("erased", { sub: "eve" });
    for (const chat of [done, spared]) await chat.queue(costing(100)).turn();
    await waiting.queue(costing(200, [{ call: "refund" }])).turn();
    const stream = await running.queue(["Half", { stall: {} }]).send();
    await stream.until("text.delta");
    const pointers = async (user) => (await baton.admin.get(`/v1/admin/pointers?user=${user}`)).body.pointers;
    await eventually(async () => assert.ok((await pointers("dan")).length > 0));

    assert.deepEqual((await baton.admin.delete(done.userPath)).body, { conversations: 3, done: true });
    const { reason, usage } = (await stream.collect()).last;
    assert.equal(reason, "deleted");
    for (const chat of [done, running, waiting])
      assertRefused(await chat.user.history(chat.id), 404, "not_found");
    assertRefused(await baton.admin.get(`${done.userPath}/export`), 404, "not_found");
    await eventually(async () => {
      const stored = baton.upstream.storedResponseIds();
      const kept = [done, running, waiting, spared].map((chat) =>
        stored.includes(chat.requests[0].responseId),
      );
      assert.deepEqual(kept, [false, false, false, true]);
      assert.deepEqual([(await pointers("dan")).length, (await pointers("eve")).length], [0, 1]);
      assert.deepEqual((await baton.admin.get("/v1/admin/reviews")).body.reviews, []);
    });
    const anonymous = [3, 320 + usage.total_tokens];
    assert.deepEqual(await usageRows("agent=erased"), {
      "erased undefined": anonymous,
      "erased eve": [1, 110],
    });
    assert.equal((await spared.reloaded()).output_text, "Ok.");
  });
});
