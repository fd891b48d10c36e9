// What Cloudflare bills for a 5-second turn, read through the probe. That costs CPU, so this run reports none.
import { setTimeout as sleep } from "node:timers/promises";
import type { Chat } from "../clients/chat.ts";
import { dollarsForMillion } from "../results/cost.ts";
import type { Sample } from "../results/results.ts";
import { readProbe } from "../runtime/probe.ts";
import type { Subject } from "../subject.ts";
import { isBaton } from "../workers.ts";
import { inSeries } from "./load.ts";
import type { Case, Load } from "./load.ts";

/** A user's ledger passes on its usage every 45 seconds, so this many turns in a row share one batch. */
const TURNS_IN_BATCH = 9;
const ALARM_HORIZON_MS = 60_000;

/** What an alarm does soon after a turn is part of that turn's cost. */
async function awaitAlarms(subject: Subject): Promise<void> {
  const horizon = Date.now() + ALARM_HORIZON_MS;
  for (;;) {
    await subject.settle();
    const due = (await readProbe(subject.runtime!)).alarms.filter((time) => time < horizon);
    if (due.length === 0) return;
    await sleep(Math.max(0, Math.max(...due) - Date.now()));
  }
}

async function meanOfTurns(subject: Subject, turns: number, nextChat: () => Chat): Promise<Sample> {
  const read = async () => ({
    ...(await readProbe(subject.runtime!)),
    kvWrites: await subject.backend.kvWrites(),
  });
  const before = await read();
  await inSeries(turns, () => subject.turn(nextChat().send, "paced"));
  await awaitAlarms(subject);
  const after = await read();
  const [rows, objectRequests, kvWrites] = (["rows", "objectRequests", "kvWrites"] as const).map(
    (meter) => (after[meter] - before[meter]) / turns,
  );
  if (rows === 0) throw new Error("the probe saw no writes");
  if (!isBaton(subject.name)) return { rows, kvWrites };
  if (objectRequests === 0) throw new Error("the probe saw no requests to objects");
  const counts = { rows, objectRequests, kvWrites };
  return { ...counts, dollars: dollarsForMillion(counts) };
}

function activeUser(name: string, place: string, staysInConversation: boolean): Case {
  return {
    name,
    title: `Storage for an active user's 5-second, 500-delta turn, in ${place}`,
    count: 1,
    ownFigures: true,
    async prepare(subject) {
      await readProbe(subject.runtime!);
      const newChat = await subject.newVisitor();
      const first = newChat();
      await subject.turn(first.send, "short");
      // A peer has no batches, so one turn is as good as many.
      const turns = isBaton(subject.name) ? TURNS_IN_BATCH : 1;
      return () => meanOfTurns(subject, turns, () => (staysInConversation ? first : newChat()));
    },
  };
}

const newVisitor: Case = {
  name: "storage-visitor",
  title: "Storage for a new visitor's only turn, of 5 seconds and 500 deltas",
  count: 1,
  ownFigures: true,
  async prepare(subject) {
    const newChat = await subject.newVisitor();
    return () => meanOfTurns(subject, 1, newChat);
  },
};

export const storage: Load = {
  // The visitor comes last, so that they are not charged for setting up the operator's ledger.
  cases: [
    activeUser("storage", "a new conversation", false),
    activeUser("storage-next", "the same conversation", true),
    newVisitor,
  ],
  workers: ["baton", "ai-chat"],
  instruments: { probe: true },
  rounds: () => 1,
};
