import assert from "node:assert/strict";
import { test } from "node:test";
import { startDemo } from "../../cli/demo/provider.ts";
import logService from "../../examples/log-service/index.ts";
import { connect, outputFor, said, simulate, user } from "./test-client.ts";

const properties = { order_id: { type: "string" }, amount: { type: "number" } };
const agent = {
  instructions: "Today is 2027-03-01.",
  tools: [
    ...["query_logs", "calculator", "current_time"].map((name) => ({ type: "function", name })),
    { type: "function", name: "refund_order", parameters: { properties, required: Object.keys(properties) } },
  ],
};

function fetchLogs(path: string) {
  return logService.fetch(new Request(`http://127.0.0.1${path}`));
}

test("a summary keeps names and code words", async (t) => {
  const { create } = await simulate(t);
  const input = [user("My name is Zoë."), user("Remember this code word: PLUM. Reply with OK.")];
  const summary = user(said(await create({ instructions: "Summarise the conversation so far.", input })));
  assert.equal(said(await create({ input: [summary, user("What is the code word?")] })), "PLUM");
  assert.equal(said(await create({ input: [summary, user("What is my name?")] })), "Your name is Zoë.");
});

test("the demo summarises what the log service returned", async (t) => {
  const { create } = connect(t, await startDemo({ paceMs: 0 }));
  const first = await create({
    ...agent,
    input: "Check yesterday's server logs and summarise the error types",
  });
  const input = [];
  for (const [index, server] of ["api", "web"].entries()) {
    assert.deepEqual(JSON.parse(first.output[index].arguments), { server, date: "2027-02-28" });
    input.push(outputFor(first.output[index], await fetchLogs(`/logs/${server}?date=2027-02-28`).text()));
  }
  const summary = await create({ ...agent, input, previous_response_id: first.id });
  const [, top, total] = /\| `(\w+)` \| \d+ \| \d+ \| (\d+) \|/.exec(said(summary)) ?? [];
  assert.equal(JSON.stringify(input).split(`ERROR ${top}`).length - 1, Number(total));
  const next = await create({
    ...agent,
    input: "Which of those was most common?",
    previous_response_id: summary.id,
  });
  assert.match(said(next), new RegExp(`${top}.*${total} times`));
});

test("the demo picks a tool and its arguments from the message", async (t) => {
  const { create } = connect(t, await startDemo({ paceMs: 0 }));
  for (const [input, name, expected] of [
    ["what time is it in new york", "current_time", { timezone: "America/New_York" }],
    ["What is 1,200 times (3 + 4)?", "calculator", { expression: "1200 * (3 + 4)" }],
    ['Please refund 12.5 on "A-17"', "refund_order", { order_id: "A-17", amount: 12.5 }],
  ]) {
    const [call] = (await create({ ...agent, input })).output;
    assert.deepEqual([call.name, JSON.parse(call.arguments)], [name, expected]);
  }
  assert.match(said(await create(agent)), /scripted/);
});

test("the demo streams its answer, and cuts it at max_output_tokens", async (t) => {
  const { stream } = connect(t, await startDemo({ paceMs: 0 }));
  for (const [max_output_tokens, status] of [
    [undefined, "completed"],
    [16, "incomplete"],
  ]) {
    const reply = await stream({ max_output_tokens });
    const deltas = reply.ofType("response.output_text.delta").map(({ delta }) => delta);
    assert.deepEqual([reply.last.type, said(reply.last.response)], [`response.${status}`, deltas.join("")]);
    assert.ok(deltas.length > 1);
    if (max_output_tokens) assert.equal(reply.last.response.usage.output_tokens, max_output_tokens);
  }
});

test("the demo refuses to go on from a response that it does not hold", async (t) => {
  const { client, create, post } = connect(t, await startDemo({ paceMs: 0 }));
  const [deleted, unstored] = [await create(), await create({ store: false })];
  assert.equal((await client.delete(`/responses/${deleted.id}`)).status, 200);
  for (const { id } of [deleted, unstored]) {
    const { status, body } = await post({ input: "Hi", previous_response_id: id });
    assert.deepEqual([status, body.error.code], [400, "previous_response_not_found"]);
  }
  assert.equal((await client.post("/responses", "{")).status, 400);
});

test("the log service is deterministic, and refuses bad input", async () => {
  const day = (date: string) => fetchLogs(`/logs/api?date=${date}`).text();
  assert.equal(await day("2027-01-01"), await day("2027-01-01"));
  const paths = [
    "/logs/api",
    "/logs/api?date=2027-02-30",
    "/logs/api?date=2027-13-01",
    "/logs/db?date=2027-01-01",
    "/",
  ];
  assert.deepEqual(
    paths.map((path) => fetchLogs(path).status),
    [400, 400, 400, 404, 404],
  );
});
