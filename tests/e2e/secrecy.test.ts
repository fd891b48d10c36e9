// Markers are planted wherever a secret can be, and turns are taken down the paths that could echo one.
import assert from "node:assert/strict";
import { before, describe, test } from "node:test";
import { ADMIN_TOKEN, AUTH_SECRET, eventually } from "./support/index.ts";
import { objectOf, shared, startStage } from "./support/stage.ts";

const hidden = (name) => `HIDDEN_${name}_4e1d`;
const said = (name) => `SAID_${name}_7b3a`;
const HIDDEN = new RegExp(`HIDDEN_\\w+|${AUTH_SECRET}|${ADMIN_TOKEN}`);
const CREDENTIALS = ["KEY", "GATEWAY", "TOOL_KEY", "MCP_KEY"];

const tools = { account: "allow", refund: "review", crm: "allow" };
const instructions = hidden("INSTRUCTIONS");
const stage = await shared(
  startStage((url) => ({
    analytics: "METRICS",
    vars: {
      ...Object.fromEntries(CREDENTIALS.map((name) => [`MY_${name}`, hidden(name)])),
      REVIEW_WEBHOOK_URL: `${url}/${hidden("WEBHOOK")}`,
      REVIEW_WEBHOOK_SECRET: `${hidden("WEBHOOK_KEY")}_0123456789abcdef`,
      PROVIDER_OPENAI: { key: "MY_KEY", query: { token: { secret: "MY_GATEWAY" } } },
      PROVIDER_CHAT: { key: "MY_KEY", api: "chat" },
      AGENT_SHOP: { instructions, tools },
      AGENT_CHAT: { instructions, provider: "chat", output_schema: objectOf({ n: { type: "integer" } }) },
      TOOL_ACCOUNT: {
        description: hidden("DESCRIPTION"),
        parameters: { type: "object", properties: { note: { type: "string" } } },
        http: { url: `${url}/${hidden("PATH")}`, headers: { "x-key": { secret: "MY_TOOL_KEY" } } },
      },
      TOOL_REFUND: { parameters: objectOf({ why: { type: "string" } }), http: { url } },
      TOOL_CRM: {
        hosted: {
          type: "mcp",
          server_url: `${url}/${hidden("MCP_URL")}`,
          authorization: { secret: "MY_MCP_KEY" },
        },
      },
    },
  })),
);
const { baton } = stage;

const message = `${hidden("PROVIDER_ERROR")} ${hidden("KEY")} about ${said("INPUT")}`;
const thrice = (reply) => Array(3).fill({ ...reply, headers: { "retry-after-ms": "1" } });
const account = [{ call: "account", arguments: { note: said("ARGUMENT") } }];
const mcpCall = { server: "crm", name: "find", arguments: { name: said("MCP_ARGUMENT") } };
const failing = (status) => () => new Response(hidden("TOOL_ERROR"), { status });

const SCENES = [
  { replies: [[{ reasoning: said("REASONING") }, ...account], said("ANSWER")], ends: "completed" },
  ...[403, 500].map((status) => ({ replies: [account, "Sorry."], tool: failing(status), ends: "completed" })),
  {
    replies: [[{ mcpCall, output: hidden("MCP_OUTPUT") }, { mcpCall, error: hidden("MCP_ERROR") }, "Ok."]],
    ends: "completed",
  },
  { replies: [[{ call: "refund", arguments: { why: said("REVIEWED") } }]], tool: failing(500) },
  ...[400, 401, 404, 429, 500].map((status) => ({
    replies: thrice({ http: { status, error: { message } } }),
    ends: "failed",
  })),
  { replies: thrice({ http: { status: 502, body: `<html>${message}</html>` } }), ends: "failed" },
  { replies: thrice({ output: "Half", error: { message, code: message } }), ends: "failed" },
  { replies: thrice({ output: "Half", failed: { message, code: "server_error" } }), ends: "failed" },
  { replies: thrice({ raw: `data: ${message}\n\n` }), ends: "failed" },
  { agent: "chat", replies: thrice({ output: "Half", error: { message } }), ends: "failed" },
  { agent: "chat", replies: [JSON.stringify({ n: said("MISFIT") })], ends: "failed" },
];

async function play({ agent = "shop", replies, tool = () => hidden("TOOL_OUTPUT"), ends }) {
  const chat = stage.chat(agent, { sub: `${said("SUBJECT")}`, email: said("CLAIM") }).queue(...replies);
  chat.tool = tool;
  await chat.configure({ instructions: hidden("OWN_INSTRUCTIONS") });
  const body = { input: `${chat.greeting} ${said("INPUT")}`, context: { page: said("CONTEXT") } };
  const seen = [];
  const look = async (method, path, options) => {
    const response = await chat.user.fetch(method, path, options);
    seen.push(JSON.stringify([...response.headers]) + (await response.text()));
  };
  await look("POST", `${chat.path}/turns`, { body });
  const turn = await chat.reloaded();
  chat.turnId = turn.turn_id;
  assert.equal(turn.status, ends ?? "waiting");
  const ownPaths = [
    chat.path,
    `${chat.path}/turns/${chat.turnId}/events`,
    `/v1/ai-sdk/${agent}/${chat.id}/messages`,
  ];
  for (const path of [...ownPaths, "/v1/conversations", "/v1/agents", "/health"]) await look("GET", path);
  await look("POST", `${chat.path}/turns`, { body: `{"input": "${said("BROKEN")}` });
  if (!ends) await baton.logs.find((line) => line.includes("chore_failed"));
  await look("POST", `${chat.path}/turns/${chat.turnId}/cancel`);

  const viaSdk = stage.chat(agent).queue(...replies);
  viaSdk.tool = tool;
  const messages = [{ id: "m", role: "user", parts: [{ type: "text", text: viaSdk.greeting }] }];
  await look("POST", `/v1/ai-sdk/${agent}`, { body: { id: viaSdk.id, messages } });
  return { chat, turn, seen: seen.join("\n") };
}

describe("secrets", () => {
  let played;
  before(async () => {
    played = await Promise.all(SCENES.map(play));
  });

  test("reach the provider and the tools that they are for, and no other", () => {
    const sent = (value) => new Set(JSON.stringify(value).match(/(?<=HIDDEN_)\w+(?=_4e1d)/g));
    const upstream = baton.upstream.requests.map(({ headers, query, body }) => [
      headers,
      String(query),
      body,
    ]);
    const expected =
      "KEY GATEWAY INSTRUCTIONS OWN_INSTRUCTIONS DESCRIPTION MCP_URL MCP_KEY TOOL_OUTPUT TOOL_ERROR";
    assert.deepEqual(sent(upstream), new Set(expected.split(" ")));
    assert.deepEqual(sent(stage.tools.calls), new Set(["PATH", "TOOL_KEY", "WEBHOOK"]));
  });

  test("are in no reply to a browser", () => {
    for (const { seen } of played) {
      assert.ok(seen.includes(said("INPUT")));
      assert.equal(HIDDEN.exec(seen)?.[0], undefined);
    }
  });

  test("are in no log line or data point, and neither are the user's words", async () => {
    for (const { chat } of played) {
      await baton.logs.find((line) => line.includes('"event":"turn"') && line.includes(chat.turnId));
    }
    await baton.dataPoints.nth(2 * played.length);
    for (const line of [...baton.logs.entries, ...baton.dataPoints.entries.map((it) => JSON.stringify(it))]) {
      assert.doesNotMatch(line, HIDDEN);
      assert.doesNotMatch(line, /SAID_|Hello from/);
    }
  });

  test("give way to a code and a request id, which finds the turn in the logs", async () => {
    for (const { turn } of played.filter((it) => it.turn.status === "failed")) {
      const { error } = turn.events.at(-1);
      assert.deepEqual(Object.keys(error).sort(), ["code", "message", "request_id", "retryable"]);
      const line = await baton.logs.find(
        (it) => it.includes('"event":"turn"') && it.includes(error.request_id),
      );
      assert.equal(JSON.parse(line).error, error.code);
    }
  });

  test("that are credentials are not in the operator's view of the configuration, or in KV", async () => {
    const kv = await baton.kv();
    await eventually(async () => assert.ok((await kv.list()).keys.length >= played.length));
    const pointers = await Promise.all((await kv.list()).keys.map(({ name }) => kv.get(name)));
    const shown = JSON.stringify([(await baton.admin.get("/v1/admin/config")).body, pointers]);
    for (const secret of [...CREDENTIALS, "WEBHOOK_KEY"].map(hidden).concat(AUTH_SECRET, ADMIN_TOKEN)) {
      assert.ok(!shown.includes(secret), secret);
    }
  });

  test("do not follow a redirect, from a tool or from a provider", async () => {
    const headers = { location: `${stage.tools.url}/elsewhere` };
    const chat = stage.chat("shop").queue(account, { http: { status: 307 }, headers });
    chat.tool = () => new Response(null, { status: 307, headers });
    const turn = await chat.turn();
    assert.deepEqual([turn.ofType("tool.result")[0].status, turn.last.status], ["unknown", "failed"]);
    assert.match(chat.outputs[0], /307, a redirect, which is not followed/);
    assert.deepEqual(
      stage.tools.calls.filter(({ path }) => path === "/elsewhere"),
      [],
    );
  });
});
