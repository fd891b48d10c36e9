// Prints a saved run as Markdown, and draws its chart.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { renderChart } from "./results/chart.ts";
import { renderCost } from "./results/cost.ts";
import type { Results } from "./results/results.ts";
import { renderTable } from "./results/tables.ts";
import { renderTargets } from "./results/targets.ts";

const [file, chartFile = join(import.meta.dirname, "../docs/performance.svg")] = process.argv.slice(2);
if (!file) {
  console.error("Usage: node bench/report.ts RESULTS.json [CHART.svg]");
  process.exit(1);
}

const results: Results = JSON.parse(readFileSync(file, "utf8"));
const method = `Measured on ${results.machine}. Each figure is the median of the rounds, then their range.`;
const sections = [method, ...results.tables.map(renderTable), renderCost(results), renderTargets(results)];
console.log(sections.filter(Boolean).join("\n\n"));

const chart = renderChart(results);
if (chart) {
  mkdirSync(dirname(chartFile), { recursive: true });
  writeFileSync(chartFile, chart);
}
console.error(chart ? `Drew ${chartFile}` : "Drew no chart: the run has none of its loads.");
