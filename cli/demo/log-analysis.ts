// The demo's log analyst. Every figure comes from the tool outputs in the context.
import type { ToolResult } from "./context.ts";
import type { Fields } from "./wire.ts";

interface ErrorType {
  name: string;
  total: number;
  /** One count for each result. */
  counts: number[];
}

function errorTypes(results: ToolResult[]): ErrorType[] {
  const found = results.map(({ output }) =>
    [...output.matchAll(/ ERROR (\w+)/g)].map((match) => match[1] ?? ""),
  );
  return [...new Set(found.flat())]
    .map((name) => {
      const counts = found.map((names) => names.filter((other) => other === name).length);
      return { name, counts, total: counts.reduce((sum, count) => sum + count) };
    })
    .toSorted((a, b) => b.total - a.total || a.name.localeCompare(b.name));
}

function argument(result: ToolResult, name: string): string {
  return String((JSON.parse(result.arguments) as Fields)[name]);
}

/** Nothing if the outputs hold no error lines, as when the tool failed. */
export function summariseLogs(results: ToolResult[]): string | undefined {
  const types = errorTypes(results);
  if (!results[0] || types.length === 0) return undefined;
  const row = (cells: unknown[]) => `| ${cells.join(" | ")} |`;
  const total = types.reduce((sum, type) => sum + type.total, 0);
  return [
    `On ${argument(results[0], "date")} the logs show **${total} errors** of ${types.length} types.`,
    "",
    row(["Error type", ...results.map((result) => argument(result, "server")), "Total"]),
    row(["---", ...results.map(() => "---:"), "---:"]),
    ...types.map((type) => row([`\`${type.name}\``, ...type.counts, type.total])),
  ].join("\n");
}

export function rankErrors(results: ToolResult[], end: "most" | "least"): string | undefined {
  const types = errorTypes(results);
  const count = types.at(end === "most" ? 0 : -1)?.total;
  if (count === undefined) return undefined;
  const names = types.filter((type) => type.total === count).map((type) => `\`${type.name}\``);
  const times = count === 1 ? "once" : `${count} times`;
  return `The ${end} common: ${names.join(" and ")}, seen ${times}${names.length > 1 ? " each" : ""}.`;
}
