import assert from "node:assert/strict";
import { test } from "node:test";
import { serveOnLoopback } from "../../cli/demo/loopback.ts";
import { commandsOf, examples, installPackage, provider, typeCheck } from "./support/index.ts";

const { project: top } = installPackage();
const [firstTool, toolWithSecrets] = examples("docs/inline-tools.md", "ts");

/** Has the model call `order_status`, and returns what it is told. */
async function toldOf(order, { server, simulator, ...options }) {
  simulator.queue([{ call: "order_status", arguments: { order } }], "Done.");
  await server.say("Where is it?", options);
  return simulator.requests.at(-1).context.at(-1).output;
}

test("the page's first tool is what init writes; it runs, deploys, and has no public address", async (t) => {
  const project = top.subproject("my-chat");
  const [init, dev] = commandsOf("docs/inline-tools.md");
  await project.succeed(init);
  assert.equal(project.read("worker.ts"), firstTool);
  assert.ok(project.read("wrangler.toml").endsWith(examples("docs/inline-tools.md", "toml")[0]));
  assert.deepEqual(await typeCheck(project, "worker.ts"), { code: 0, stdout: "", stderr: "" });

  const server = await project.dev(t, { commandLine: dev });
  assert.match(await server.say("What is the status of order 1001?"), /"customer":"developer".*"shipped"/);
  for (const path of ["/order_status", "/Tools/order_status"]) {
    assert.equal((await server.fetch(path, { method: "POST", body: `{"order": "1001"}` })).status, 404);
  }
  assert.match(
    (await project.succeed("npx wrangler deploy --dry-run")).stdout,
    /env\.TOOLS \(my-chat#Tools\)/,
  );
});

test("the page's second tool gets its secrets, and only a ToolError's words reach the model", async (t) => {
  const shop = await serveOnLoopback((request, response) => {
    const order = new URL(request.url, "http://shop").searchParams.get("order");
    response.statusCode = request.headers.authorization === "Bearer hush" ? Number(order) : 401;
    response.end(JSON.stringify({ asked: request.url }));
  });
  t.after(() => shop.stop());
  const project = await top.initialised("shop", "--tools");
  project.write("worker.ts", toolWithSecrets);
  project.append(".dev.vars", `SHOP_URL=${shop.origin}\nSHOP_TOKEN=hush`);
  assert.equal((await typeCheck(project, "worker.ts")).stdout, "");
  const { simulator, env } = await provider(t);
  const chat = { simulator, server: await project.dev(t, { env }) };

  assert.equal(await toldOf("200", chat), `{"asked":"/orders?order=200&customer=developer"}`);
  assert.match(await toldOf("404", chat), /You have no order 404\./);
  assert.doesNotMatch(await toldOf("503", chat), /shop|503/);
  await chat.server.process.prints(/order_status failed:.*The shop answered 503/s);
});

test("a function learns the exact user, the conversation and the call's id", async (t) => {
  const project = await top.initialised("call", "--tools");
  project.replace("worker.ts", /order_status\(.*\n\}\);/s, "order_status: (_, { env, ...call }) => call });");
  const { simulator, env } = await provider(t);
  const server = await project.dev(t, { env });

  for (const user of ["auth0|a b", "zoë 山田", "100%", "a%41"]) {
    const token = (await project.succeed(`npx baton token '${user}'`)).stdout.trim();
    const call = JSON.parse(await toldOf("1", { server, simulator, token, conversation: "mine" }));
    const { turns } = await server.json("/v1/conversations/mine", { token });
    const { call_id } = turns[0].events.find(({ type }) => type === "tool.called");
    assert.deepEqual(call, { user, conversation: "mine", id: call_id });
  }
});

test("a string is the output as it is, and a function that is missing is named in the log", async (t) => {
  const project = await top.initialised("names", "--tools");
  project.replace("worker.ts", /return \{.*/, `return 'It said "soon".';`);
  const { simulator, env } = await provider(t);
  const chat = { simulator, server: await project.dev(t, { env }) };
  assert.equal(await toldOf("1001", chat), `It said "soon".`);

  project.replace("worker.ts", "order_status(", "renamed(");
  await chat.server.nextVerdict();
  assert.match(await toldOf("1001", chat), /500/);
  await chat.server.process.prints(/order_status failed:.*There are: \/renamed/s);
});

test("a function gets a number that JavaScript would round as a string of its digits", async (t) => {
  const project = await top.initialised("digits", "--tools");
  project.replace("worker.ts", /order_status\(.*\n\}\);/s, "order_status: (args) => args });");
  project.replace("wrangler.toml", /order = \{ type = "string"/, 'order = { type = "integer"');
  const { simulator, env } = await provider(t);
  const server = await project.dev(t, { env });
  simulator.queue([{ call: "order_status", arguments: '{"order":1311768467463790321}' }], "Done.");
  await server.say("Where is it?");
  assert.equal(simulator.requests.at(-1).context.at(-1).output, '{"order":"1311768467463790321"}');
});
