import { fetchHealth } from "../api.ts";
import { startLocalWorker, THROWAWAY } from "../local-worker.ts";
import { FOUND_FAULT } from "../outcome.ts";
import { type Project, readProject, setting } from "../project.ts";
import { providerFromEnvironment } from "../provider.ts";
import { sameZoneProblems } from "../same-zone.ts";
import { randomSecret } from "../secrets.ts";
import type { TargetOptions } from "../target.ts";
import { describeProblems, printJson } from "../terminal.ts";

interface Report {
  ok: boolean;
  problems: string[];
  /** Named by the configuration and not set on this machine. Only a deployment needs them. */
  unset_secrets: string[];
}

const FREE_PLAN_VARIABLES = 64;

export async function check(options: TargetOptions): Promise<void> {
  const report = options.url
    ? await checkRunning(options.url)
    : await checkLocally(await readProject(options));
  if (!report.ok) process.exitCode = FOUND_FAULT;
  if (options.json) return printJson(report);

  console.log(report.ok ? "The configuration is valid." : describeProblems(report.problems));
  if (report.unset_secrets.length > 0) {
    console.log("\nThese secrets are not set here. A deployment needs each of them:");
    for (const name of report.unset_secrets) console.log(`  npx wrangler secret put ${name}`);
  }
}

async function checkRunning(url: URL): Promise<Report> {
  const { problems, warnings } = await fetchHealth(url);
  return reportOf([...problems, ...warnings], []);
}

function reportOf(problems: string[], unset_secrets: string[]): Report {
  return { ok: problems.length === 0, problems, unset_secrets };
}

/** The account's plan is not known here, so this is no failure. */
function noteFreePlanLimit(names: string[]): void {
  const { size } = new Set(names);
  if (size <= FREE_PLAN_VARIABLES) return;
  console.error(
    `baton: there are ${size} variables and secrets. The Free plan takes ${FREE_PLAN_VARIABLES}.`,
  );
}

/** Stands in for each secret that is missing, so that it neither fails the check nor hides a real problem. */
async function checkLocally(project: Project): Promise<Report> {
  const overrides = providerFromEnvironment();
  if (!setting(project.vars, "AUTH_SECRET")) overrides.AUTH_SECRET = randomSecret();
  const unset: string[] = [];
  for (;;) {
    const worker = await startLocalWorker(project, overrides, THROWAWAY);
    const health = await fetchHealth(worker.url).finally(worker.stop);
    const missing = new Set(
      health.problems
        .flatMap((problem) => /the secret (\w+) is not set/.exec(problem)?.[1] ?? [])
        .filter((name) => !unset.includes(name)),
    );
    if (missing.size === 0) {
      noteFreePlanLimit(Object.keys({ ...project.vars, ...overrides }));
      return reportOf([...health.problems, ...health.warnings, ...sameZoneProblems(project)], unset);
    }
    for (const name of missing) overrides[name] = randomSecret();
    unset.push(...missing);
  }
}
