// What a million 5-second turns cost before CPU, on the prices of Workers Paid in January 2027.
import { figure, formatNumber } from "./results.ts";
import type { Results, Table } from "./results.ts";
import { markdownTable } from "./tables.ts";

type Counts = { rows: number; objectRequests: number; kvWrites: number };
type Meter = { name: string; dollarsPerMillion: number; used(counts: Counts): number };

/** An object is billed for 128 MB, whatever it uses. */
const GB_SECONDS = 5 * 0.128;

const METERS: Meter[] = [
  { name: "Rows written", dollarsPerMillion: 1, used: ({ rows }) => rows },
  { name: "Object duration, GB-s", dollarsPerMillion: 12.5, used: () => GB_SECONDS },
  { name: "KV writes", dollarsPerMillion: 5, used: ({ kvWrites }) => kvWrites },
  { name: "Requests to objects", dollarsPerMillion: 0.15, used: ({ objectRequests }) => objectRequests },
  { name: "Worker requests", dollarsPerMillion: 0.3, used: () => 1 },
];

const HEADINGS: Record<string, string> = {
  storage: "New conversation",
  "storage-next": "Next turn",
  "storage-visitor": "A new visitor's only turn",
};

const money = (dollars: number): string => `$${dollars.toFixed(2)}`;
const charge = (meter: Meter, counts: Counts): number => meter.used(counts) * meter.dollarsPerMillion;

export function dollarsForMillion(counts: Counts): number {
  return METERS.reduce((sum, meter) => sum + charge(meter, counts), 0);
}

function countsOf(table: Table): Counts | undefined {
  const [rows, objectRequests, kvWrites] = (["rows", "objectRequests", "kvWrites"] as const).map(
    (metric) => figure(table, "baton", metric)?.median,
  );
  if (rows === undefined || objectRequests === undefined || kvWrites === undefined) return undefined;
  return { rows, objectRequests, kvWrites };
}

/** Gives nothing if the run did not measure Baton's storage. */
export function renderCost({ tables }: Results): string | undefined {
  const columns = tables.flatMap((table) => {
    const counts = countsOf(table);
    return counts ? [{ heading: HEADINGS[table.name], counts }] : [];
  });
  if (columns.length === 0) return undefined;
  const rows = METERS.map((meter) => [
    meter.name,
    money(meter.dollarsPerMillion),
    ...columns.map(({ counts }) => `${formatNumber(meter.used(counts))}: ${money(charge(meter, counts))}`),
  ]);
  const total = ["In all", "", ...columns.map(({ counts }) => money(dollarsForMillion(counts)))];
  return [
    "### A million 5-second turns, before CPU",
    "Each cell has what one turn uses, then what a million turns cost.",
    markdownTable(
      ["Meter", "Price of a million", ...columns.map(({ heading }) => heading)],
      [...rows, total],
    ),
  ].join("\n\n");
}
