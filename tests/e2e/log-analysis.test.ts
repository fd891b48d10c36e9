import assert from "node:assert/strict";
import { test } from "node:test";
import { demoModel } from "../../cli/demo/model.ts";
import logService from "../../examples/log-service/index.ts";
import { each, lines } from "./support/readings.ts";
import { LOG_SERVICE, SHIPPED_VARS, startBaton } from "./support/index.ts";

test("the shipped agent reads both servers' logs, sums them up, and answers a follow-up", async () => {
  const options = { vars: SHIPPED_VARS, services: { LOGS: LOG_SERVICE }, upstream: { respond: demoModel } };
  await using baton = await startBaton(options);
  const user = baton.user();
  const [{ starters }] = (await user.get("/v1/agents")).body.agents;
  const turn = await user.turn("on-call", starters[0]);

  const { started_at } = (await user.history("on-call")).body.turns[0];
  const date = new Date(started_at - 86_400_000).toISOString().slice(0, 10);
  const servers = ["api", "web"];
  const logs = await Promise.all(
    servers.map((server) =>
      logService.fetch(new Request(`http://127.0.0.1/logs/${server}?date=${date}`)).json(),
    ),
  );
  assert.deepEqual(
    each(turn, "tool.called", "arguments"),
    servers.map((server) => ({ server, date })),
  );
  assert.deepEqual(new Set(each(turn, "tool.result", "output")), new Set(logs));
  assert.deepEqual(each(turn, "step.started", "step"), [1, 2]);

  const errors = logs.flatMap((log) => log.lines).flatMap((line) => / ERROR (\w+)/.exec(line)?.[1] ?? []);
  const types = Map.groupBy(errors, (type) => type);
  assert.ok(
    turn.text.startsWith(`On ${date} the logs show **${errors.length} errors** of ${types.size} types.`),
  );

  const followUp = await user.turn("on-call", "Which was the most common?");
  const [commonest, seen] = [...types].toSorted((a, b) => b[1].length - a[1].length)[0];
  assert.match(followUp.text, new RegExp(`\`${commonest}\`.*seen ${seen.length} times`));
  const [, summary, last] = baton.upstream.requests;
  assert.deepEqual(lines(last.body.input), ["user: Which was the most common?"]);
  assert.equal(last.body.previous_response_id, summary.responseId);
});
