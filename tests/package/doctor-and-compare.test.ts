import assert from "node:assert/strict";
import { test } from "node:test";
import { serveOnLoopback } from "../../cli/demo/loopback.ts";
import { examples, installPackage, provider } from "./support/index.ts";

const { project: top } = installPackage();
const single = await top.initialised("single");
const pair = await top.initialised("pair");
pair.append("wrangler.toml", examples("docs/commands.md", "toml")[0]);
pair.write("cases.jsonl", examples("docs/commands.md", "jsonl")[0]);

test("doctor passes a sound provider, with progress apart from the report", async (t) => {
  const { env } = await provider(t);
  const { stdout, stderr } = await single.succeed("npx baton doctor --json", env);
  const { ok, agent, checks } = JSON.parse(stdout);
  assert.deepEqual({ ok, agent }, { ok: true, agent: "assistant" });
  assert.deepEqual(new Set(checks.map(({ verdict }) => verdict)), new Set(["pass"]));
  assert.match(stderr, /Probing/);
});

test("doctor fails a provider with a defect, and its table shows which check", async (t) => {
  const { env } = await provider(t, { defects: ["ignores-text-format"] });
  const { code, stdout } = await single.run("npx baton doctor Assistant", env);
  assert.equal(code, 1);
  assert.match(stdout, /schema.*│ FAIL/i);
  assert.match(stdout, /\d+ passed, 1 failed, 0 inconclusive\.\n$/);
});

test("doctor does not run without a provider, with a wrong configuration, or for an unknown agent", async (t) => {
  const { simulator, env } = await provider(t);
  const broken = await top.initialised("broken");
  broken.replace("wrangler.toml", "label =", "lable =");
  const refusals = [
    [await single.run("npx baton doctor"), /no provider to test/],
    [await broken.run("npx baton doctor", env), /AGENT_ASSISTANT.*lable/],
    [await single.run("npx baton doctor nobody", env), /nobody/],
  ];
  for (const [{ code, stderr }, explanation] of refusals) {
    assert.equal(code, 2);
    assert.match(stderr, explanation);
  }
  assert.deepEqual(simulator.requests, []);
});

test("--url takes ADMIN_TOKEN from the environment, and says when it is wrong or the Worker is gone", async (t) => {
  const server = await single.dev(t, await provider(t));
  const elsewhere = top.subproject("elsewhere");
  const doctor = (env) => elsewhere.run(`npx baton doctor --url ${server.origin}/`, env);

  assert.equal((await doctor({ ADMIN_TOKEN: `${server.adminToken}\n` })).code, 0);
  assert.match((await doctor({})).stderr, /set ADMIN_TOKEN/);
  assert.match((await doctor({ ADMIN_TOKEN: "wrong" })).stderr, /Check ADMIN_TOKEN/);
  await server.process.interrupt();
  assert.match((await doctor({ ADMIN_TOKEN: server.adminToken })).stderr, /cannot reach .*ECONNREFUSED/);
});

test("compare passes agents that agree, and reports each case's turns", async (t) => {
  const { env } = await provider(t);
  const { stdout, stderr } = await pair.succeed("npx baton compare old new cases.jsonl --json", env);
  const { ok, a, b, cases, summary } = JSON.parse(stdout);
  assert.deepEqual([ok, a, b, summary.different, summary.failed], [true, "old", "new", 0, 0]);
  assert.deepEqual(
    cases.map((result) => [result.line, result.name, result.a.length, result.b.length]),
    [
      [1, "greeting", 1, 1],
      [2, "follow-up", 2, 2],
    ],
  );
  assert.match(stderr, /\[1\/2\] .*: same\n\[2\/2\] .*: same\n/);
});

test("compare fails on a difference", async (t) => {
  const refuses = ({ api, userText }) =>
    api === "chat" && userText === "Hello" ? [{ refusal: "No." }] : undefined;
  const { env } = await provider(t, { respond: refuses });
  const { code, stdout } = await pair.run("npx baton compare old new cases.jsonl", env);
  assert.equal(code, 1);
  assert.match(stdout, /greeting +│ DIFFERENT │ \d+ tokens +│ \d+ tokens +│ .*refused/);
  assert.match(stdout, /follow-up +│ same/);
  assert.match(stdout, /2 cases: 1 different, 0 failed\.\n$/);
});

test("compare fails when both agents fail alike", async (t) => {
  const { env } = await provider(t, { keys: ["another"] });
  const { code, stdout } = await pair.run("npx baton compare old new cases.jsonl", env);
  assert.equal(code, 1);
  assert.match(stdout, /upstream_auth/);
  assert.match(stdout, /2 failed\.\n$/);
});

test("compare names a bad line or a missing file, and sends nothing", async (t) => {
  const { simulator, env } = await provider(t);
  pair.write("bad.jsonl", `{"input": "Hello"}\r\n\r\n{"input": \r\n`);
  const bad = await pair.run("npx baton compare old new bad.jsonl", env);
  assert.deepEqual([bad.code, bad.stdout], [2, ""]);
  assert.match(bad.stderr, /line 3/i);

  const absent = await pair.run("npx baton compare old new absent.jsonl", env);
  assert.equal(absent.code, 2);
  assert.match(absent.stderr, /cannot read the cases: .*absent\.jsonl/);
  assert.deepEqual(simulator.requests, []);
});

test("a reply that ends before its summary, or that is not Baton's, is no pass", async (t) => {
  const server = await serveOnLoopback((request, response) => {
    if (!request.url.includes("compare")) return void response.end("<html>");
    response.setHeader("content-type", "application/jsonl");
    response.end(`{"type": "started", "a": "old", "b": "new", "cases": 2}\n`);
  });
  t.after(() => server.stop());
  const replies = {
    "compare old new cases.jsonl": /stopped after 0 of 2 cases/,
    doctor: /not as Baton does/,
    check: /not as Baton does/,
  };
  for (const [args, explanation] of Object.entries(replies)) {
    const { code, stderr } = await pair.run(`npx baton ${args} --url ${server.origin}`);
    assert.equal(code, 2);
    assert.match(stderr, explanation);
  }
});
