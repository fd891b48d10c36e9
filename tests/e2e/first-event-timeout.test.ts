import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Gate } from "./support/index.ts";
import { ending } from "./support/readings.ts";
import { playScenes } from "./support/scenes.ts";

const provider = { first_event_timeout_ms: 1000, idle_timeout_ms: 6000 };
const responses = { api: "responses", provider };
/** This is well past the first limit, and well short of the second. */
const THINKING_MS = 3000;
const late = () => sleep(THINKING_MS, "Here.");
const SILENCES = {
  "no headers": () => new Gate().pass(),
  "headers and no event": () => ({ output: "Never.", stall: { afterEvents: 0 } }),
};

/** Says of each request which of the two limits ended it, if either did. */
async function fates({ requests }) {
  await Promise.all(requests.map(({ closed }) => closed));
  return requests.map(({ receivedAt, abortedAt }) => {
    if (!abortedAt) return "answered";
    return abortedAt - receivedAt < THINKING_MS ? "first event" : "idle";
  });
}

await playScenes("a silent server", (scene) => {
  for (const [name, silence] of Object.entries(SILENCES)) {
    scene(
      `that sends ${name} is soon tried again, and the last try is patient`,
      responses,
      async ({ chat, primary }) => {
        primary.settings.respond = silence;
        assert.equal(ending(await chat.turn()), "failed: upstream_timeout");
        assert.deepEqual(await fates(primary), ["first event", "first event", "idle"]);
      },
    );
  }

  scene(
    "that holds its first event back while it thinks gets to answer",
    responses,
    async ({ chat, primary }) => {
      primary.settings.respond = late;
      assert.equal((await chat.ask()).text, "Here.");
      assert.deepEqual(await fates(primary), ["first event", "first event", "answered"]);
    },
  );

  scene(
    "gets the long wait only if it is the last model",
    { ...responses, fallback: responses },
    async ({ chat, primary, backup }) => {
      primary.settings.respond = backup.settings.respond = late;
      assert.equal((await chat.ask()).text, "Here.");
      assert.deepEqual(new Set(await fates(primary)), new Set(["first event"]));
      assert.deepEqual(await fates(backup), ["first event", "first event", "answered"]);
    },
  );

  for (const [name, setup, reply] of [
    [
      "after response.created",
      responses,
      () => ({ output: "Here.", stall: { afterEvents: 1, until: opensLate() } }),
    ],
    ["on Chat Completions, before its headers", { api: "chat", provider }, late],
    [
      "on Chat Completions, after its first chunk",
      { api: "chat", provider },
      () => [{ pauseMs: THINKING_MS }, "Here."],
    ],
  ]) {
    scene(`is given its time ${name}`, setup, async ({ chat, primary }) => {
      primary.settings.respond = reply;
      assert.deepEqual([(await chat.ask()).text, primary.requests.length], ["Here.", 1]);
    });
  }

  const hasty = { api: "responses", provider: { idle_timeout_ms: 1000 } };
  scene("is not given longer for its first event than idle_timeout_ms", hasty, async ({ chat, primary }) => {
    primary.queue(late, "Again.");
    assert.equal((await chat.ask()).text, "Again.");
  });
});

function opensLate() {
  const gate = new Gate();
  setTimeout(() => gate.release(), THINKING_MS);
  return gate;
}
