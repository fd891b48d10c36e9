// Memory, read through the probe. That costs CPU, so this run reports none.
import { setTimeout as sleep } from "node:timers/promises";
import { SCRIPTS } from "../backend/scripts.ts";
import type { Sample } from "../results/results.ts";
import { connectInspector } from "../runtime/inspector.ts";
import { readProbe } from "../runtime/probe.ts";
import { untilWords } from "../subject.ts";
import type { Subject } from "../subject.ts";
import { isBaton } from "../workers.ts";
import { inSeries } from "./load.ts";
import type { Load } from "./load.ts";

const STREAMING_TURNS = 500;

/** The highest of several readings, with no forced collection: garbage counts. */
async function peakMemory(subject: Subject): Promise<Sample> {
  const inspector = await connectInspector(subject.runtime!.hosts.inspector);
  const turns = await inSeries(STREAMING_TURNS, async () => {
    const reading = subject.begin(subject.chat().send, "drip");
    await untilWords(reading, SCRIPTS.drip.deltas);
    return reading;
  });
  const heaps = await inSeries(10, async () => {
    await sleep(200);
    return (await inspector<{ usedSize: number }>("Runtime.getHeapUsage")).usedSize;
  });
  const wasmMb = (await readProbe(subject.runtime!)).wasmBytes / 1e6;
  if (wasmMb === 0 && isBaton(subject.name)) throw new Error("the probe saw no wasm instance");
  await subject.backend.release(turns.map(({ reply }) => reply.turn));
  await Promise.all(turns.map(({ done }) => done));
  const heapMb = Math.max(...heaps) / 1e6;
  return { wasmMb, heapMb, memoryMb: wasmMb + heapMb };
}

export const memory: Load = {
  cases: [
    {
      name: "memory",
      title: `${STREAMING_TURNS} turns streaming in one isolate, each over 200 deltas in`,
      count: STREAMING_TURNS,
      ownFigures: true,
      prepare: (subject) => () => peakMemory(subject),
    },
  ],
  workers: ["baton", "relay"],
  instruments: { probe: true, inspector: true },
  rounds: () => 1,
};
