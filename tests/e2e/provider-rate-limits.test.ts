import assert from "node:assert/strict";
import { ending } from "./support/readings.ts";
import { APIS, lastShown, notices, playScenes, refuse, shown } from "./support/scenes.ts";

const limit = (wait) => ({
  code: "rate_limit_exceeded",
  message: `Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000, Requested 2256. Please try again in ${wait}.`,
});
const WAITS = {
  "an error event": { error: limit("2.512s") },
  "a 429, in seconds": { http: { status: 429, error: limit("2.512s") } },
  "a 429, in milliseconds": { http: { status: 429, error: limit("2512ms") } },
  "Gemini's 429": refuse(429, [
    {
      error: {
        code: 429,
        message: "Resource exhausted. Please retry in 2.512093s.",
        status: "RESOURCE_EXHAUSTED",
      },
    },
  ]),
  "Azure's 429": refuse(429, {
    error: {
      code: "429",
      message: "Requests have exceeded the token rate limit. Please retry after 3 seconds.",
    },
  }),
};

await playScenes("a provider's rate limit", (scene) => {
  for (const api of APIS) {
    for (const [name, reply] of Object.entries(WAITS)) {
      scene(
        `over ${api} is waited out as the message of ${name} says, and costs nothing`,
        { api },
        async ({ chat, primary }) => {
          primary.queue(reply, { output: "At last.", usage: { input: 100, output: 20 } });
          const { usage } = (await chat.ask()).last;
          const [first, second] = primary.requests;
          const waited = second.receivedAt - first.receivedAt;
          assert.ok(waited >= 2500, `It waited ${waited} ms.`);
          assert.deepEqual([usage.total_tokens, usage.estimated], [120, undefined]);
        },
      );
    }

    scene(
      `over ${api} that asks for minutes falls back at once`,
      { api, fallback: { api } },
      async ({ chat, primary }) => {
        primary.settings.respond = () => ({ http: { status: 429, error: limit("7m2.5s") } });
        assert.deepEqual([notices(await chat.ask()), primary.requests.length], [["provider_fallback"], 1]);
      },
    );

    const metered = { api, agent: { budget: { user_daily_tokens: 1000 } } };
    scene(
      `over ${api} that never lifts takes nothing from the budget`,
      metered,
      async ({ chat, primary }) => {
        primary.settings.respond = () => ({ error: limit("20ms") });
        const turn = await chat.turn("abc ".repeat(400));
        assert.deepEqual([ending(turn), turn.last.usage.total_tokens], ["failed: upstream_rate_limited", 0]);
        primary.settings.respond = undefined;
        await chat.ask();
      },
    );

    for (const [name, reply] of Object.entries({
      "a 429": { http: { status: 429, error: limit("20ms") } },
      "an error event": { error: limit("20ms") },
    })) {
      scene(`over ${api}, as ${name}, is no refusal in disguise`, { api }, async ({ chat, primary }) => {
        // A smaller request fits into what is left of the minute, which looks just like a refusal of the text.
        primary.settings.respond = (request) => (shown(request).includes("One") ? reply : undefined);
        for (const input of ["One", "Two", "Three", "Four"]) {
          assert.equal(ending(await chat.turn(input)), "failed: upstream_rate_limited", input);
        }
        primary.settings.respond = undefined;
        await chat.ask("Five");
        assert.match(lastShown(primary), /One.*Two.*Three.*Four.*Five/s);
      });
    }
  }
});
