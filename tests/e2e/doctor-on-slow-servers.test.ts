import assert from "node:assert/strict";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { serveOnLoopback } from "../../cli/demo/loopback.ts";
import { startBaton, startSimulator } from "./support/index.ts";
import { doctor } from "./support/verify.ts";

/** Examines a sound provider through a gateway that holds each request until `hold` resolves. */
async function examineBehind(hold, timeouts) {
  const simulator = await startSimulator();
  const gateway = await serveOnLoopback(async (request, response) => {
    const body = await text(request);
    await hold(body);
    const reply = await fetch(new URL(request.url, simulator.url), {
      method: request.method,
      headers: { "content-type": "application/json" },
      body: body || undefined,
    });
    for (const name of ["content-type", "x-request-id"]) response.setHeader(name, reply.headers.get(name));
    Readable.fromWeb(reply.body).pipe(response.writeHead(reply.status));
  });
  await using _gateway = { [Symbol.asyncDispose]: gateway.stop };
  await using baton = await startBaton({
    vars: {
      PROVIDER_SLOW: { base_url: `${gateway.origin}/v1`, ...timeouts },
      AGENT_SLOW: { provider: "slow", model: "real" },
    },
    otherUpstreams: [simulator],
  });
  return await doctor(baton, "slow");
}

test("doctor waits for a server that makes its requests queue", async () => {
  const report = await examineBehind(() => sleep(600), { first_event_timeout_ms: 100 });
  assert.deepEqual([report.having("fail"), report.having("inconclusive")], [[], []]);
});

test("doctor does not take its own timeout for a failure that lacks a request id", async () => {
  const hangOnUnknownModel = (body) => body.includes("no-such-model") && new Promise(() => undefined);
  const report = await examineBehind(hangOnUnknownModel, { idle_timeout_ms: 3000 });
  assert.deepEqual([report.having("fail"), report.having("inconclusive")], [[], ["tracing"]]);
});
