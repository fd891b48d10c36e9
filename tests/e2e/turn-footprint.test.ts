// What Cloudflare bills for a turn of an agent with visitors: rows written, and requests to objects.
import assert from "node:assert/strict";
import { costing, dailyTest, visitorChat } from "./support/budgets.ts";
import { ObjectWatch } from "./support/object-watch.ts";
import { shared, startStage } from "./support/stage.ts";

const watch = new ObjectWatch();
const stage = await shared(startStage(() => ({ watch, vars: { AGENT_OPEN: { visitors: true } } })));

const FIVE_SECONDS = { ...costing(100, 100), output: "word ".repeat(100), paceMs: 50 };
const total = (work, meter) => work.reduce((sum, each) => sum + (each[meter] ?? 0), 0);

/** An alarm that a conversation leaves set will ring later. A ledger's alarm is shared by a batch of turns. */
function alarmsLeftSet(work) {
  const ofAlarms = work.filter(
    ({ what, object }) => /alarm/i.test(what) && object.startsWith("conversation"),
  );
  const last = new Map(ofAlarms.map(({ object, what }) => [object, what]));
  return [...last.values()].filter((what) => what === "setAlarm").length;
}

for (const [place, chatAfter] of [
  ["a new conversation", (earlier) => visitorChat(stage, "open", earlier)],
  ["the same conversation", (earlier) => earlier],
]) {
  dailyTest(`a visitor's next turn, in ${place}, takes at most 14 rows and 3 requests`, async (t) => {
    const earlier = await visitorChat(stage, "open");
    await earlier.queue(costing(100)).ask();
    const chat = await chatAfter(earlier);
    const work = await watch.workFor(() => chat.queue(FIVE_SECONDS).ask());
    const [rows, requests] = [total(work, "rows"), total(work, "requests") + alarmsLeftSet(work)];
    const summary = `${rows} rows and ${requests} requests`;
    t.diagnostic(summary);
    const details = work.map(({ what, object = "" }) => `${what} ${object}`).join("\n");
    assert.ok(rows > 0 && rows <= 14 && requests > 0 && requests <= 3, `${summary}:\n${details}`);
  });
}
