// `turn_timeout_ms` bounds the time for which a turn runs, summed over the stretches between its waits.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { ending } from "./support/readings.ts";
import { shared, startStage } from "./support/stage.ts";

const TIMEOUT_MS = 5000;
const stage = await shared(
  startStage(() => ({
    vars: { AGENT_BRIEF: { tools: { current_time: "ask" }, turn_timeout_ms: TIMEOUT_MS } },
  })),
);
const CALL = { call: "current_time" };
const approve = (chat, waiting) => chat.answer({ call_id: waiting.last.calls[0].call_id, approved: true });

// A cold start must not count against the short time limit.
await stage.chat("brief").ask();

describe("a turn's time limit", { concurrency: true }, () => {
  test("does not restart at an answer", async () => {
    // Either step fits the limit, but the two together do not.
    const slowly = { pauseMs: 0.6 * TIMEOUT_MS };
    const chat = stage.chat("brief").queue([slowly, CALL], [slowly, "Too late."]);
    assert.equal(ending(await approve(chat, await chat.turn())), "failed: turn_timeout");
  });

  test("does not count the wait for an answer", async () => {
    const chat = stage.chat("brief").queue([CALL], "In time.");
    const waiting = await chat.turn();
    // A turn that began later has timed out, so the wait has been longer than the limit.
    const later = stage.chat("brief").queue([{ stall: {} }]);
    assert.equal(ending(await later.turn()), "failed: turn_timeout");
    assert.equal(ending(await approve(chat, waiting)), "completed");
  });
});
