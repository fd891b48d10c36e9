import { existsSync, writeFileSync } from "node:fs";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { startBackend } from "./backend/control.ts";
import { LOADS } from "./loads/index.ts";
import { measure } from "./measure.ts";
import { profile } from "./profile.ts";
import { renderCost } from "./results/cost.ts";
import type { Results } from "./results/results.ts";
import { renderTable } from "./results/tables.ts";
import { renderTargets } from "./results/targets.ts";
import { BATON_BUILD } from "./runtime/modules.ts";
import { workerd } from "./runtime/workerd.ts";
import { Subject } from "./subject.ts";
import { isBaton, WORKER_NAMES } from "./workers.ts";

const LOAD_NAMES = Object.keys(LOADS);
const USAGE = `Usage: node bench/main.ts [--loads a,b] [--workers a,b] [--rounds N] [--json FILE] [--profile]

  --loads    ${LOAD_NAMES.join(", ")}
  --workers  ${WORKER_NAMES.join(", ")}
  --rounds   how often to measure each Worker (3)
  --json     save the samples, for bench/report.ts
  --profile  save a CPU profile instead of measuring (of baton under paced, unless told otherwise)

BATON_BUILD names a folder to use in place of build/.`;

function choose<Name extends string>(
  kind: string,
  given: string | undefined,
  known: Name[],
): Name[] | undefined {
  return given?.split(",").map((typed) => {
    const name = known.find((each) => each === typed.trim().toLowerCase());
    if (!name) throw new Error(`there is no ${kind} "${typed}". Choose from: ${known.join(", ")}`);
    return name;
  });
}

async function main(): Promise<void> {
  const { values: options } = parseArgs({
    options: {
      loads: { type: "string" },
      workers: { type: "string" },
      rounds: { type: "string", default: "3" },
      json: { type: "string" },
      profile: { type: "boolean" },
      help: { type: "boolean" },
    },
  });
  if (options.help) return console.log(USAGE);
  const loads = choose("load", options.loads, LOAD_NAMES) ?? (options.profile ? ["paced"] : LOAD_NAMES);
  const workers =
    choose("worker", options.workers, WORKER_NAMES) ?? (options.profile ? ["baton"] : WORKER_NAMES);
  const rounds = Number(options.rounds);
  if (!Number.isInteger(rounds) || rounds < 1) throw new Error("--rounds takes a whole number from 1 up");
  if (process.platform !== "linux") throw new Error("CPU time is read from /proc, so this needs Linux");
  if (workers.some(isBaton) && !existsSync(join(BATON_BUILD, "index.js"))) {
    throw new Error(`there is no Worker in ${BATON_BUILD}. Run: npm run build`);
  }

  const machine = `${cpus().length} cores of ${cpus()[0].model}, workerd ${workerd.version}`;
  const results: Results = { machine, tables: [] };
  const save = () => options.json && writeFileSync(options.json, `${JSON.stringify(results, null, 2)}\n`);
  save();
  const backend = await startBackend();
  for (const name of loads) {
    const load = LOADS[name];
    if (load.unavailable) console.log(`Skipped ${name}: ${load.unavailable}.\n`);
    else if (options.profile) {
      for (const worker of workers.filter((each) => each !== "direct" && load.workers.includes(each))) {
        await profile(
          new Subject(worker, backend),
          load,
          rounds,
          join(tmpdir(), `${worker}-${name}.cpuprofile`),
        );
      }
    } else {
      const start = Date.now();
      const tables = await measure(load, workers, rounds, backend);
      for (const table of tables) console.log(`${renderTable(table)}\n`);
      console.error(`(${name} took ${Math.round((Date.now() - start) / 1000)} s)\n`);
      results.tables.push(...tables);
      save();
    }
  }
  backend.stop();
  if (!options.profile)
    console.log([renderCost(results), renderTargets(results)].filter(Boolean).join("\n\n"));
  if (results.tables.some((table) => Object.keys(table.errors).length > 0)) process.exitCode = 1;
}

// Leaving through `exit` is what stops the workerd processes.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
await main().catch((error: Error) => {
  console.error(`bench: ${error.message}`);
  process.exit(1);
});
