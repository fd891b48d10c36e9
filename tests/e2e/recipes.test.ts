// docs/recipes.md, as written, with its API on loopback.
import assert from "node:assert/strict";
import { test } from "node:test";
import { example } from "../manual.ts";
import { varsOf } from "./support/example-vars.ts";
import { eventually, startBaton, startToolServer } from "./support/index.ts";

async function cook(t, agent, handler) {
  const api = await startToolServer(handler);
  const vars = varsOf(example("docs/recipes.md", agent).replaceAll("https://api.example", api.url));
  const baton = await startBaton({ vars });
  t.after(() => baton.stop().finally(api.stop));
  return { baton, api, vars };
}

test("the support agent sees only its shopper's orders, and refunds only after review", async (t) => {
  const order = { id: "A1", status: "paid", total: 30 };
  const { baton, api, vars } = await cook(t, "AGENT_SUPPORT", () => ({
    orders: [{ ...order, card: "4242" }],
  }));
  const shopper = baton.user("shopper-1", { name: "Ada" });
  const sent = () => api.calls.filter(({ path }) => !path.startsWith("/hooks")).map(({ path }) => path);

  baton.upstream.queue(
    [{ call: "orders" }],
    [{ call: "cancel_order", arguments: { order: "A1" } }],
    [{ call: "refund", arguments: { order: "A1", reason: "Late" } }],
    "Refunded.",
  );
  const asking = await shopper.turn("help", "Cancel my order, and refund it.");
  const { instructions, input } = baton.upstream.requests[1].body;
  assert.match(instructions, /^You help Ada /);
  assert.deepEqual(JSON.parse(input[0].output), { orders: [order] });
  assert.equal(api.calls[0].headers.authorization, `Bearer ${vars.SHOP_TOKEN}`);

  const approval = ({ last }) => [{ call_id: last.calls[0].call_id, approved: true }];
  const waiting = await (await shopper.answer("help", asking.turnId, approval(asking))).collect();
  const answers = `conversations/help/turns/${asking.turnId}/answers`;
  assert.equal((await shopper.post(`/v1/${answers}`, { answers: approval(waiting) })).status, 409);
  await eventually(() => assert.equal(api.calls.at(-1).body.data.name, "refund"));
  assert.deepEqual(sent(), ["/customers/shopper-1/orders", "/customers/shopper-1/orders/A1/cancel"]);

  const body = { answers: approval(waiting) };
  const rest = await baton.admin.stream("POST", `/v1/admin/users/shopper-1/${answers}`, { body });
  assert.equal((await rest.collect()).last.output_text, "Refunded.");
  assert.equal(sent()[2], "/customers/shopper-1/orders/A1/refund");

  baton.upstream.queue([{ call: "cancel_order", arguments: { order: "../../shopper-2/orders/B2" } }], "No.");
  const prying = await shopper.turn("help", "Cancel somebody else's.");
  assert.equal(prying.last.status, "completed");
  assert.equal(sent().length, 3);
});

test("the log analyst gives structured findings, to the on-call group alone", async (t) => {
  const { baton, api } = await cook(t, "AGENT_ANALYST", () => ({ lines: ["ERROR Timeout"] }));
  const report = { findings: [{ error: "Timeout", count: 2, severity: "high" }], summary: "Two timeouts." };
  const query = (server) => ({ call: "query_logs", arguments: { server, date: "2027-01-01" } });
  baton.upstream.queue([query("api"), query("web")], JSON.stringify(report));

  assert.equal((await baton.user("outsider").turnAsJson("logs", "Check.")).status, 403);
  const { body } = await baton.user("engineer", { groups: ["on-call"] }).turnAsJson("logs", "Check.");
  assert.deepEqual(body.output_json, report);
  const targets = api.calls.map(({ target }) => target).sort();
  assert.deepEqual(targets, ["/logs/api?date=2027-01-01", "/logs/web?date=2027-01-01"]);
});

test("the research agent cites its sources, and pays once though the stream drops", async (t) => {
  const { baton } = await cook(t, "AGENT_RESEARCHER");
  const source = { url: "https://tides.example/", title: "Tides" };
  const output = [{ webSearch: "tides" }, { text: "Twice a day.", citations: [source] }];
  baton.upstream.queue({ output, cut: { afterEvents: 6 } });

  const turn = await baton.user().turn("tides", "How often is high tide?");
  assert.deepEqual([turn.last.status, turn.text], ["completed", "Twice a day."]);
  assert.partialDeepStrictEqual(turn.ofType("citation"), [source]);
  assert.deepEqual(
    baton.upstream.requests.map(({ method }) => method),
    ["POST", "GET"],
  );
});
