// What a run records, and the statistics drawn from it.
import type { WorkerName } from "../workers.ts";

export const METRICS = {
  cpuMs: "CPU, ms",
  firstTokenMs: "First token, ms",
  laterDelayMs: "Later tokens at p99, ms",
  durationMs: "Time, ms",
  requestBytes: "Sent upstream, bytes",
  waitsBefore: "Waits before the first token",
  waitsAfter: "Waits after the last",
  rows: "Rows written",
  objectRequests: "Requests to objects",
  kvWrites: "KV writes",
  dollars: "Dollars a million, before CPU",
  wasmMb: "Wasm, MB",
  heapMb: "JS heap, MB",
  memoryMb: "Together, MB",
};

export type Metric = keyof typeof METRICS;

/** One Worker's figures in one round. */
export type Sample = Partial<Record<Metric, number>>;

export type Table = {
  name: string;
  title: string;
  baseline?: WorkerName;
  samples: Partial<Record<WorkerName, Sample[]>>;
  errors: Partial<Record<WorkerName, string>>;
};

export type Results = { machine: string; tables: Table[] };

export type Figure = { median: number; low: number; high: number };

export function quantile(values: number[], fraction: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  const position = fraction * (sorted.length - 1);
  const below = sorted[Math.floor(position)];
  return below + (sorted[Math.ceil(position)] - below) * (position % 1);
}

function observed(table: Table, worker: WorkerName, metric: Metric): number[] {
  if (table.errors[worker] !== undefined) return [];
  return (table.samples[worker] ?? []).flatMap((sample) => sample[metric] ?? []);
}

/** Waits are given as what a Worker adds to the baseline's. */
export const isAdded = (table: Table, metric: Metric): boolean =>
  table.baseline !== undefined && (metric === "firstTokenMs" || metric === "laterDelayMs");

export function figure(table: Table, worker: WorkerName, metric: Metric): Figure | undefined {
  const base = isAdded(table, metric) ? observed(table, table.baseline!, metric) : [0];
  const values = observed(table, worker, metric);
  if (values.length === 0 || base.length === 0) return undefined;
  const [median, low, high] = [0.5, 0, 1].map((at) => quantile(values, at) - quantile(base, 0.5));
  return { median, low, high };
}

export function formatNumber(value: number): string {
  const size = Math.abs(value);
  const digits = Number.isInteger(value) || size >= 100 ? 0 : size >= 1 ? 1 : 2;
  return value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}
