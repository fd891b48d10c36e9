import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { APIS, lookUp, notices, playScenes } from "./support/scenes.ts";

const BUSY = { http: { status: 503 }, headers: { "retry-after-ms": "1" } };
const SLOW_AFTER_MS = 15_000;

await playScenes("the user is told", (scene) => {
  // This is the one test that waits so long, so it holds every case at once.
  scene(
    "of a model that has been silent for 15 s, and of no other",
    { api: "responses" },
    async ({ newChat, primary }) => {
      const pauseMs = SLOW_AFTER_MS + 3000;
      const replies = {
        "No headers": () => sleep(pauseMs, "Here."),
        "Only keep-alives": () => [
          { keepAlive: true },
          { pauseMs: pauseMs / 2 },
          { keepAlive: true },
          { pauseMs: pauseMs / 2 },
          "Here.",
        ],
        Talking: () => ({ output: "word ".repeat(18), paceMs: pauseMs / 18 }),
        Reasoning: () => ({ output: [{ reasoning: "hm ".repeat(17) }, "Here."], paceMs: pauseMs / 18 }),
      };
      primary.settings.respond = ({ userText }) => replies[userText]();
      const told = await Promise.all(
        Object.keys(replies).map(async (input) => {
          const startedAt = Date.now();
          const stream = await newChat().send(input);
          for await (const { event } of stream) {
            if (event.code !== "provider_slow") continue;
            const after = Date.now() - startedAt;
            assert.ok(after >= SLOW_AFTER_MS - 100 && after < pauseMs, `The notice came after ${after} ms.`);
          }
          assert.equal(stream.last.status, "completed");
          return notices(stream);
        }),
      );
      assert.deepEqual(told, [["provider_slow"], ["provider_slow"], [], []]);
      assert.equal(primary.requests.length, 4, "The notice must not end the request.");
    },
  );

  for (const api of APIS) {
    scene(`of a retry over ${api}, once in each step that has any`, { api }, async ({ chat, primary }) => {
      primary.queue(BUSY, BUSY, [lookUp("tea")], [lookUp("jam")], BUSY, "Done.");
      const turn = await chat.ask();
      const storyOf = ({ events }) =>
        events.flatMap(({ type, code, step }) => (type === "step.finished" ? step : (code ?? [])));
      assert.deepEqual(storyOf(turn), ["provider_retry", 1, 2, "provider_retry", 3]);
      assert.deepEqual(storyOf(await chat.reloaded()), [1, 2, 3], "History keeps a wait that is over.");
    });

    scene(`of a retry over ${api} before the wait, and not after it`, { api }, async ({ chat, primary }) => {
      primary.queue({ http: { status: 429 }, headers: { "retry-after": "3" } });
      const stream = await chat.send();
      const { code } = await stream.until("notice");
      assert.deepEqual([code, primary.requests.length], ["provider_retry", 1]);
      assert.ok(Date.now() - primary.requests[0].receivedAt < 2900);
      await stream.collect();
    });

    scene(
      `of a retry over ${api} once, though the fallback is retried too`,
      { api, fallback: { api } },
      async ({ chat, primary, backup }) => {
        primary.settings.respond = () => BUSY;
        backup.queue(BUSY);
        assert.deepEqual(notices(await chat.ask()), ["provider_retry", "provider_fallback"]);
      },
    );

    scene(`of no retry over ${api} if there is none`, { api }, async ({ chat, primary }) => {
      primary.queue({ http: { status: 401 } });
      assert.deepEqual(notices(await chat.turn()), []);
    });
  }
});
