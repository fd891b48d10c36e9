// What Baton aims for, judged on the medians of its native interface.
import { WORKERS } from "../workers.ts";
import type { WorkerName } from "../workers.ts";
import { figure, formatNumber } from "./results.ts";
import type { Metric, Results } from "./results.ts";
import { markdownTable } from "./tables.ts";

type Source = [table: string, worker: WorkerName];

type Target = {
  measure: string;
  goal: string;
  metric: Metric;
  table: string;
  /** If given, the goal is for Baton's figure divided by this one. */
  against?: Source;
  met(value: number): boolean;
};

function share(measure: string, table: string, metric: Metric, peer: WorkerName, parts: number): Target {
  const { label } = WORKERS[peer];
  return {
    measure,
    goal: parts === 1 ? `below ${label}` : `at most 1/${parts} of ${label}`,
    metric,
    table,
    against: [table, peer],
    met: (ratio) => (parts === 1 ? ratio < 1 : ratio <= 1 / parts),
  };
}

function ceiling(measure: string, table: string, metric: Metric, most: number): Target {
  return { measure, goal: `at most ${most}`, metric, table, met: (value) => value <= most };
}

function ledgerWaits(turn: string, table: string, most: number): Target[] {
  return [
    ceiling(`Waits before the first token, ${turn}`, table, "waitsBefore", most),
    ceiling(`Waits after the last token, ${turn}`, table, "waitsAfter", 0),
  ];
}

function billed(turn: string, table: string): Target[] {
  return [
    ceiling(`Rows written, ${turn}`, table, "rows", 14),
    ceiling(`Requests to objects, ${turn}`, table, "objectRequests", 3),
    ceiling(`KV writes, ${turn}`, table, "kvWrites", 1),
    ceiling(`Dollars a million, ${turn}`, table, "dollars", 28),
  ];
}

const TARGETS: Target[] = [
  ...["paced", "burst"].flatMap((table) => [
    share(`CPU, ${table}`, table, "cpuMs", "ai-chat", 8),
    share(`CPU, ${table}`, table, "cpuMs", "ai-sdk", 6),
    share(`CPU, ${table}`, table, "cpuMs", "openai-agents", 2),
    share(`CPU, ${table}`, table, "cpuMs", "relay", 1),
    share(`CPU, ${table} (further aim)`, table, "cpuMs", "relay", 2),
  ]),
  share("CPU, short turn, new conversation", "short", "cpuMs", "ai-chat", 4),
  share("CPU, short turn, next turn", "short-next", "cpuMs", "ai-chat", 4),
  share("CPU, tool turn", "tools", "cpuMs", "ai-chat", 4),
  share("Added to first token, new conversation", "opening", "firstTokenMs", "ai-chat", 2),
  share("Added to first token, next turn", "opening-next", "firstTokenMs", "ai-chat", 2),
  share("The same in a short turn, new conversation", "short", "firstTokenMs", "ai-chat", 2),
  share("The same in a short turn, next turn", "short-next", "firstTokenMs", "ai-chat", 2),
  share("Added to first token, cold", "cold", "firstTokenMs", "ai-chat", 2),
  ceiling("Added to later tokens at p99, ms", "delay-steady", "laterDelayMs", 30),
  ceiling("The same when the provider stalls, ms", "delay-stall", "laterDelayMs", 30),
  {
    ...ceiling("CPU, turn 2,000", "turn-2000", "cpuMs", 1.2),
    goal: "at most 1.2 times turn 1",
    against: ["turn-1", "baton"],
  },
  {
    measure: "Request size, turn 2,000",
    goal: "as turn 1, but for the response id",
    metric: "requestBytes",
    table: "turn-2000",
    against: ["turn-1", "baton"],
    met: (ratio) => ratio === 1,
  },
  ...ledgerWaits("new user", "distant-user", 1),
  ...ledgerWaits("new conversation", "distant-conversation", 1),
  ...ledgerWaits("next turn", "distant-next", 0),
  ...ledgerWaits("round of tools", "distant-tool", 0),
  ...billed("new conversation", "storage"),
  ...billed("next turn", "storage-next"),
  {
    measure: "Wasm and JS heap, MB",
    goal: "under 96",
    metric: "memoryMb",
    table: "memory",
    met: (mb) => mb < 96,
  },
];

function judge(results: Results, target: Target): string[] | undefined {
  function median([name, worker]: Source): number | undefined {
    const table = results.tables.find((each) => each.name === name);
    return table && figure(table, worker, target.metric)?.median;
  }
  const own = median([target.table, "baton"]);
  const other = target.against ? median(target.against) : 1;
  if (own === undefined || other === undefined) return undefined;
  const value = own / other;
  const measured = target.against
    ? `${value.toFixed(3)} (${formatNumber(own)} / ${formatNumber(other)})`
    : formatNumber(own);
  return [target.measure, target.goal, measured, other > 0 && target.met(value) ? "met" : "missed"];
}

export function renderTargets(results: Results): string {
  const rows = TARGETS.map((target) => judge(results, target)).filter((row) => row !== undefined);
  const unmeasured = TARGETS.length - rows.length;
  return [
    "### Targets",
    ...(rows.length > 0 ? [markdownTable(["Measure", "Target", "Measured", "Result"], rows)] : []),
    ...(unmeasured > 0 ? [`${unmeasured} of ${TARGETS.length} targets were not measured in this run.`] : []),
  ].join("\n\n");
}
