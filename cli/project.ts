import { dirname, resolve } from "node:path";
import { reason, UserError } from "./outcome.ts";

export interface ProjectOptions {
  config?: string;
  env?: string;
}

export interface Project {
  configPath: string;
  folder: string;
  env?: string;
  /** What a local Worker sees: the configuration's variables, then those of `.dev.vars`. */
  vars: Record<string, unknown>;
  routes: (string | { pattern: string; zone_name?: string })[];
  compatibilityFlags: string[];
}

export async function readProject(options: ProjectOptions): Promise<Project> {
  const project = await findProject(options);
  if (project) return project;
  throw new UserError("there is no wrangler.toml here. Run `baton init`, or name one with --config.");
}

export async function findProject({ config, env }: ProjectOptions): Promise<Project | undefined> {
  // wrangler takes a while to load, and --help, init and --url do without it.
  const wrangler = await import("wrangler");
  let settings;
  try {
    settings = wrangler.unstable_readConfig({ config, env }, { hideWarnings: true });
  } catch (error) {
    throw new UserError(describeConfigError(error));
  }
  if (!settings.configPath) return undefined;
  const configPath = resolve(settings.configPath);
  const bindings = wrangler.unstable_getVarsForDev(configPath, undefined, settings.vars, env, true);
  const vars = Object.fromEntries(Object.entries(bindings).map(([name, { value }]) => [name, value]));
  const routes = settings.routes ?? (settings.route ? [settings.route] : []);
  const compatibilityFlags = settings.compatibility_flags;
  return { configPath, folder: dirname(configPath), env, vars, routes, compatibilityFlags };
}

function describeConfigError(error: unknown): string {
  const { location } = error as { location?: { file: string; line: number } };
  return location ? `${location.file}, line ${location.line}: ${reason(error)}` : reason(error);
}

/** A variable's text, unless it is unset or blank. */
export function setting(vars: Record<string, unknown>, name: string): string | undefined {
  const value = vars[name];
  return (typeof value === "string" && value.trim()) || undefined;
}
