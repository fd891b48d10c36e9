import assert from "node:assert/strict";
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { decodeJwt } from "jose";
import { readProject } from "../../cli/project.ts";
import { sameZoneProblems } from "../../cli/same-zone.ts";
import { installPackage } from "./support/index.ts";

const { project: top } = installPackage();

test("check passes a fresh clone that has no secrets, lists them, and makes none", async () => {
  const project = await top.initialised("clone");
  rmSync(join(project.folder, ".dev.vars"));
  project.append(
    "wrangler.toml",
    `weather = "allow"
     [vars.TOOL_WEATHER]
     description = "The weather."
     http = { url = "https://weather.example/", headers = { authorization = { secret = "WEATHER_TOKEN" } } }`,
  );

  const report = JSON.parse((await project.succeed("npx baton check --json")).stdout);
  report.unset_secrets.sort();
  assert.deepEqual(report, { ok: true, problems: [], unset_secrets: ["OPENAI_API_KEY", "WEATHER_TOKEN"] });
  assert.match((await project.succeed("npx baton check")).stdout, /is valid.*secret put WEATHER_TOKEN/s);
  assert.ok(!existsSync(join(project.folder, ".dev.vars")));
});

test("check names a wrong field, in the environment that has it", async () => {
  const project = await top.initialised("wrong");
  project.append("wrangler.toml", `[env.staging.vars.AGENT_HELP]\nmodel = "m"\nmax_step = 3`);
  await project.succeed("npx baton check");
  const { code, stdout } = await project.run("npx baton check --env staging");
  assert.equal(code, 1);
  assert.match(stdout, /AGENT_HELP.*max_step/);
});

test("a running Worker's missing secret is a failure, for dev and for check --url", async (t) => {
  const project = await top.initialised("running");
  project.append(
    "wrangler.toml",
    `[vars.PROVIDER_OPENAI]\nbase_url = "http://127.0.0.1/v1"\nkey = "OWN_KEY"`,
  );
  const server = await project.dev(t);
  assert.match(server.verdict, /the secret OWN_KEY is not set/);

  const { code, stdout } = await project.run(`npx baton check --url ' ${server.origin}// '`);
  assert.equal(code, 1);
  assert.match(stdout, /the secret OWN_KEY is not set/);
});

test("a token carries its user, lifetime and claims, and the Worker goes by them", async (t) => {
  const project = await top.initialised("token");
  project.replace("wrangler.toml", "[vars]", `[vars]\nAUTH_ISSUER = "shop"\nAUTH_AUDIENCE = "chat"`);
  project.append("wrangler.toml", `[vars.AGENT_PRO]\nrequire = { plan = "pro" }`);
  const server = await project.dev(t);
  const mint = async (flags) => (await project.succeed(`npx baton token ${flags}`)).stdout.trim();
  const agents = async (token) => (await server.json("/v1/agents", { token })).agents.map(({ name }) => name);

  const before = Math.floor(Date.now() / 1000);
  const token = await mint(`zoë --expires ' 2D' --claims '{"plan": "pro"}'`);
  const { exp, ...claims } = decodeJwt(token);
  assert.deepEqual(claims, { sub: "zoë", iss: "shop", aud: "chat", plan: "pro" });
  const signedAt = exp - 2 * 86400;
  assert.ok(before <= signedAt && signedAt <= Date.now() / 1000);

  assert.deepEqual(await agents(token), ["assistant", "pro"]);
  assert.deepEqual(await agents(await mint("")), ["assistant"]);
});

test("a wrong argument is explained, with no stack and nothing on standard output", async () => {
  const project = top.subproject("arguments");
  const mistakes = {
    token: /AUTH_SECRET is not set/,
    "token ' '": /cannot be empty/,
    "token --expires 60": /such as 90s/,
    "token --expires 0h": /above 0/,
    "token --claims plan=pro": /JSON object/,
    "token --claims []": /JSON object/,
    [`token --claims '{"sub": "x"}'`]: /leave them out/,
    "check --url localhost:8787": /whole address/,
    "check --config absent.toml": /absent\.toml/,
    "compare a b": /missing required argument 'file'/,
    docter: /Did you mean doctor/,
  };
  for (const [args, explanation] of Object.entries(mistakes)) {
    const { code, stdout, stderr } = await project.run(`npx baton ${args}`);
    assert.deepEqual({ code, stdout }, { code: 2, stdout: "" }, args);
    assert.match(stderr, explanation);
    assert.doesNotMatch(stderr, /^\s+at /m);
  }
});

test("check passes on workerd's reason for not starting", async () => {
  const project = await top.initialised("undated");
  project.replace("wrangler.toml", /\d{4}-\d\d-\d\d/, "01.12.2026");
  const { code, stderr } = await project.run("npx baton check");
  assert.equal(code, 2);
  assert.match(stderr, /Invalid compatibility date: 01\.12\.2026/);
});

test("check fails on what looks like a mistake, or would break only once deployed", async () => {
  const project = await top.initialised("suspect");
  const many = Array.from({ length: 128 }, (_, index) => `OWN_${index} = "x"`).join("\n");
  project.replace(
    "wrangler.toml",
    "[vars]",
    `[vars]\nALLOWED_ORIGIN = "*"\nNOTICE = "${"x".repeat(5200)}"\n${many}`,
  );
  const { code, stdout, stderr } = await project.run("npx baton check --json");
  const { ok, problems } = JSON.parse(stdout);
  assert.deepEqual([code, ok, problems.length], [1, false, 3]);
  assert.match(problems.join("\n"), /mean ALLOWED_ORIGINS.*too many variables.*NOTICE: .*5 KB/s);
  assert.match(stderr, /The Free plan takes 64/);
});

test("check wants the flag that lets a tool be a Worker on the same zone, which init writes", async () => {
  const { folder } = await top.initialised("zone");
  const initial = await readProject({ config: join(folder, "wrangler.toml") });
  const hosts = { TOOL_ZONE: "api.shop.example", TOOL_OTHER: "myshop.example" };
  const tools = Object.entries(hosts).map(([name, host]) => [name, { http: { url: `https://${host}/` } }]);
  const project = { ...initial, vars: Object.fromEntries(tools), routes: ["chat.shop.example/*"] };
  assert.deepEqual(sameZoneProblems(project), []);

  const [problem, ...others] = sameZoneProblems({ ...project, compatibilityFlags: [] });
  assert.match(problem, /^TOOL_ZONE: .*global_fetch_strictly_public/);
  assert.deepEqual(others, []);
});
