import { watchFile } from "node:fs";
import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { fetchHealth } from "../api.ts";
import type { Claims } from "../arguments.ts";
import { demoVars } from "../demo/vars.ts";
import { signToken } from "../jwt.ts";
import { type DevOptions, startLocalWorker } from "../local-worker.ts";
import { reason } from "../outcome.ts";
import { type ProjectOptions, readProject } from "../project.ts";
import { hasProvider, providerFromEnvironment } from "../provider.ts";
import { ensureSecrets, secretsPath } from "../secrets.ts";
import { bullets, describeProblems } from "../terminal.ts";

interface Options extends ProjectOptions {
  port?: number;
  user: string;
  claims?: Claims;
  service?: string[];
}

const SIGNED_IN_SECONDS = 7 * 24 * 3600;

export async function dev(options: Options): Promise<void> {
  const project = await readProject(options);
  const { getRegistryPath } = await import("@cloudflare/workers-utils");
  const shared: DevOptions = {
    // Where service bindings find other Workers, a `wrangler dev` in another terminal among them.
    registry: getRegistryPath(),
    structuredLogsHandler: ({ message }) => console.log(message),
  };

  let session = await prepare(options);
  for (const file of options.service ?? []) {
    await startLocalWorker({ configPath: resolve(file) }, {}, { ...shared, server: { port: 0 } });
  }
  const worker = await startLocalWorker(project, session.overrides, {
    ...shared,
    server: { port: options.port },
  });

  const reload = async () => {
    session = await prepare(options);
    await worker.override(session.overrides);
  };
  const afterReload = async () => {
    // An edit may have added a provider, or taken the last one away.
    const { overrides } = await prepare(options);
    await (isDeepStrictEqual(overrides, session.overrides) ? report() : reload());
  };

  let announced: Session | undefined;
  const report = async () => {
    const { problems, warnings } = await fetchHealth(worker.url);
    const current = session;
    const isNews = !isDeepStrictEqual(announced?.overrides, current.overrides);
    announced = current;
    if (isNews) console.log(await welcome(worker.url, current, options));
    if (problems.length > 0) console.error(describeProblems(problems));
    else console.log("The configuration is valid.");
    if (warnings.length > 0) console.error(`These look like mistakes:\n${bullets(warnings)}`);
  };

  const warn = (error: unknown) => console.error(`baton: ${reason(error)}`);
  worker.onReload(() => afterReload().catch(warn));
  // wrangler watches its configuration and the code, but not this file.
  watchFile(secretsPath(project.folder, project.env), { interval: 500 }, () => reload().catch(warn));
  await report();
}

type Session = Awaited<ReturnType<typeof prepare>>;

/** What the files and the environment say now. */
async function prepare(options: Options) {
  const project = await readProject(options);
  const secrets = ensureSecrets(project.folder, project.env);
  const demo = hasProvider(project) ? undefined : await demoVars();
  const overrides = { ...providerFromEnvironment(), ...demo, ...secrets };
  return { overrides, vars: { ...project.vars, ...overrides }, notice: demo?.NOTICE };
}

async function welcome(url: URL, session: Session, { user, claims }: Options): Promise<string> {
  const { AUTH_SECRET, ADMIN_TOKEN } = session.overrides;
  const token = await signToken(AUTH_SECRET, { user, claims, seconds: SIGNED_IN_SECONDS }, session.vars);
  return [
    "",
    `  Chat:     ${url.origin}/#token=${token}`,
    `  Console:  ${url.origin}/console#token=${encodeURIComponent(ADMIN_TOKEN)}`,
    "",
    ...(session.notice ? [session.notice] : []),
    "Edits apply as you save. Ctrl-C stops.",
  ].join("\n");
}
