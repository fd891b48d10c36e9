import { readFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import type { Response } from "undici";
import { parseJson } from "../../www/client/json.ts";
import { postAdmin } from "../api.ts";
import { FOUND_FAULT, reason, UserError } from "../outcome.ts";
import type { CompareLine, TurnResult } from "../../www/client/types.ts";
import { type TargetOptions, withTarget } from "../target.ts";
import { count, plain, printJson, table } from "../terminal.ts";

type Line<Type> = Omit<Extract<CompareLine, { type: Type }>, "type">;
type Case = Line<"case">;

interface Report {
  ok: boolean;
  a: string;
  b: string;
  cases: Case[];
  summary: Line<"summary"> & { failed: number };
}

export async function compare(a: string, b: string, file: string, options: TargetOptions): Promise<void> {
  const cases = await readFile(file).catch((error: unknown) => {
    throw new UserError(`cannot read the cases: ${reason(error)}`);
  });
  const agents = new URLSearchParams({ a, b });
  const report = await withTarget(options, async (target) =>
    collect(await postAdmin(target, `compare?${agents}`, cases)),
  );
  if (!report.ok) process.exitCode = FOUND_FAULT;
  if (options.json) printJson(report);
  else console.log(describe(report));
}

async function collect(response: Response): Promise<Report> {
  let started: Line<"started"> = { a: "", b: "", cases: 0 };
  const cases: Case[] = [];
  let cause = "the reply ended early";
  try {
    for await (const text of createInterface({ input: Readable.from(response.body ?? []) })) {
      if (!text.trim()) continue;
      const { type, ...line } = parseJson(text) as CompareLine;
      if (type === "started") {
        started = line as Line<"started">;
        console.error(`Sending ${count(started.cases, "case")} through ${started.a} and ${started.b}.`);
      } else if (type === "case") {
        const done = line as Case;
        console.error(plain(`[${cases.push(done)}/${started.cases}] ${done.name}: ${verdict(done)}`));
      } else if (type === "summary") {
        const summary = { ...(line as Line<"summary">), failed: cases.filter(hasFailed).length };
        const ok = summary.different === 0 && summary.failed === 0;
        return { ok, a: started.a, b: started.b, cases: cases.toSorted((x, y) => x.line - y.line), summary };
      }
    }
  } catch (error) {
    cause = reason(error);
  }
  throw new UserError(`compare stopped after ${cases.length} of ${count(started.cases, "case")}: ${cause}`);
}

/** Two agents that fail alike do not differ, and have proved nothing either. */
function hasFailed({ a, b }: Case): boolean {
  return [...a, ...b].some((turn) => turn.status === "failed");
}

function verdict(result: Case): string {
  if (hasFailed(result)) return "FAILED";
  return result.differences.length > 0 ? "DIFFERENT" : "same";
}

function describe({ a, b, cases, summary }: Report): string {
  const rows = cases.map((result) => [
    `${result.line}`,
    result.name,
    verdict(result),
    cost(result.a),
    cost(result.b),
    [...result.differences, ...failures(a, result.a), ...failures(b, result.b)].join("\n"),
  ]);
  const totals = ["", "Total", "", cost([summary.a]), cost([summary.b]), ""];
  return [
    table(["Line", "Case", "Result", a, b, "Details"], [...rows, totals]),
    `${count(summary.cases, "case")}: ${summary.different} different, ${summary.failed} failed.`,
  ].join("\n");
}

function failures(agent: string, turns: TurnResult[]): string[] {
  return turns
    .filter((turn) => turn.status === "failed")
    .map((turn) => [`${agent} failed`, turn.reason, turn.detail].filter(Boolean).join(": "));
}

function cost(turns: Pick<TurnResult, "usage" | "duration_ms">[]): string {
  const tokens = turns.reduce((sum, turn) => sum + turn.usage.total_tokens, 0);
  const milliseconds = turns.reduce((sum, turn) => sum + turn.duration_ms, 0);
  const estimated = turns.some((turn) => turn.usage.estimated);
  return `${estimated ? "~" : ""}${count(tokens, "token")}\n${milliseconds} ms`;
}
