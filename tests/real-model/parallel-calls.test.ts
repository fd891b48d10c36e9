// The model is a large download and writes a few tokens a second, so `npm test` leaves this out.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startBaton, startToolServer } from "../e2e/support/index.ts";
import { LOCAL_MODEL_MISSING, startLocalModel } from "../e2e/support/local-model.ts";
import { each, ending } from "../e2e/support/readings.ts";
import { objectOf } from "../e2e/support/stage.ts";

const APIS = ["chat", "responses"];
// The model could not guess these, so an answer that holds them has read both results.
const DEGREES = { Oslo: 13, Lima: 27 };

test("a real model's two parallel calls", { skip: LOCAL_MODEL_MISSING }, async (t) => {
  await using model = await startLocalModel({ tools: true });
  const tools = await startToolServer(({ body: { city } }) => ({ city, temperature: DEGREES[city] }));
  t.after(() => tools.stop());
  const params = { parallel_tool_calls: true, max_output_tokens: 200 };
  await using baton = await startBaton({
    vars: {
      TOOL_WEATHER: {
        description: "Get the current weather in a city.",
        parameters: objectOf({ city: { type: "string" } }),
        http: { url: tools.url },
      },
      ...Object.fromEntries(
        APIS.flatMap((api) => [
          [`PROVIDER_${api}`, { base_url: model.url, api }],
          [
            `AGENT_${api}`,
            { provider: api, model: model.model, params, max_steps: 2, tools: { weather: "allow" } },
          ],
        ]),
      ),
    },
  });

  for (const api of APIS) {
    await t.test(`run once each over ${api}, and the answer reports both results`, async () => {
      const before = tools.calls.length;
      const turn = await baton
        .user()
        .turn(api, { agent: api, input: "What is the weather in Oslo and in Lima?" });
      const cities = tools.calls.slice(before).map(({ body }) => body.city);
      assert.deepEqual(cities.toSorted(), ["Lima", "Oslo"]);
      assert.equal(ending(turn), "completed");
      assert.deepEqual(each(turn, "step.finished", "step"), [1, 2], "Both calls belong to the first step.");
      for (const degrees of Object.values(DEGREES))
        assert.match(turn.last.output_text, new RegExp(`\\b${degrees}\\b`));
    });
  }
});
