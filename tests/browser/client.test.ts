import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { BatonError, createChat, createClient, randomId } from "baton-chat/client";
import { eventually, Gate, mintToken } from "../e2e/support/index.ts";
import { example } from "./support/manual.ts";
import { startRelay } from "./support/network.ts";
import { CANCEL_ORDER, newUserToken, queueHalves, startWorker } from "./support/worker.ts";

const { baton, upstream, tools, stop } = await startWorker();
const relay = await startRelay(baton.url);
after(() => (relay.stop(), stop()));

const root = new URL("../../", import.meta.url);
const token = await newUserToken();
const client = createClient({ baseUrl: relay.url, token });
const shopChat = (options = {}) => createChat({ client, agent: "shop", ...options });
const lastTurn = (chat) => chat.getState().turns.at(-1);
const outputs = (chat) => chat.getState().turns.map((turn) => turn.output_text);
const node = (args, env = {}) =>
  promisify(execFile)(process.execPath, args, { cwd: root, env: { ...process.env, ...env } });

test("the library is under 5 KB gzipped", (t) => {
  const { length } = gzipSync(readFileSync(new URL("dist/www/client.js", root)));
  t.diagnostic(`${length} bytes`);
  assert.ok(length < 5000, `${length} bytes`);
});

test("its types match the OpenAPI document", () => node(["scripts/generate-types.ts", "--check"]));

test("the manual's examples run", async (t) => {
  const only = await startWorker({ AGENT_ASSISTANT: undefined });
  t.after(only.stop);
  const run = async (words) => {
    const args = ["--input-type=module", "-e", example(words, only.baton.url)];
    return (await node(args, { BATON_TOKEN: token })).stdout;
  };
  only.upstream.queue("It is 391.");
  assert.equal(await run("client.send("), "It is 391.");
  only.upstream.queue([{ call: "read_cart" }], (request) => `You have ${request.context.at(-1).output}`);
  assert.equal(await run("createChat("), 'You have ["Blue kettle"]\n');
});

test("a stream that is cut again and again gives each event once", async () => {
  const text = Array.from({ length: 40 }, (_, at) => `語${at}`).join(" ");
  upstream.queue({ output: text, paceMs: 40 });
  const [events, drops] = [[], []];
  const onConnection = (up) => up || drops.push(up);
  for await (const event of client.send(randomId(), { input: "Count", agent: "shop" }, { onConnection })) {
    if (events.push(event) % 4 === 0) relay.cut();
  }
  assert.ok(drops.length > 0);
  assert.equal(events.map((event) => event.delta ?? "").join(""), text);
  assert.equal(new Set(events.map((event) => event.id)).size, events.length);
});

test("a send whose reply is lost starts one turn", async () => {
  const chat = shopChat();
  upstream.queue("Once.");
  relay.loseReplyTo(/^POST \S+\/turns /);
  assert.equal(await chat.send("Hello"), true);
  assert.deepEqual(outputs(chat), ["Once."]);
  assert.equal((await client.history(chat.id)).turns.length, 1);
});

test("an approval whose reply is lost runs the tool once", async () => {
  const chat = shopChat();
  const before = tools.calls.length;
  upstream.queue([CANCEL_ORDER], "Cancelled.");
  await chat.send("Cancel it");
  relay.loseReplyTo(/^POST \S+\/answers /);
  await chat.answer({ call_id: lastTurn(chat).parts[0].call_id, approved: true });
  assert.deepEqual([outputs(chat), chat.getState().error], [["Cancelled."], undefined]);
  assert.equal(tools.calls.length, before + 1);
});

test("a restart of the Worker mid-answer doubles nothing", async () => {
  const chat = shopChat();
  queueHalves(upstream);
  upstream.queue("A whole new answer.");
  const sent = chat.send("Hello");
  await eventually(() => assert.equal(lastTurn(chat).parts[0].text, "The first half,"));
  await baton.restart();
  await sent;
  assert.deepEqual(
    lastTurn(chat).parts.map((part) => part.text),
    ["A whole new answer."],
  );
});

test("requests that meet an expired token share one renewal", async () => {
  const asked = [];
  const expired = await mintToken({ sub: "someone", exp: 1 });
  const source = (rejected) => (asked.push(rejected), rejected ? token : expired);
  const renewing = createClient({ baseUrl: ` ${baton.url}/ `, token: source });
  await Promise.all([renewing.agents(), renewing.agents(), renewing.conversations()]);
  assert.deepEqual(asked, [false, true]);
});

test("an error has the API's code, status and request id", async () => {
  const error = await client
    .send("x", { input: "Hi", agent: "nobody" })
    .next()
    .catch((thrown) => thrown);
  assert.ok(error instanceof BatonError);
  assert.deepEqual([error.code, error.status, error.retryable], ["unknown_agent", 400, false]);
  assert.ok(error.requestId);
});

test("a stale store is refused, catches up, and forks nothing", async () => {
  const first = shopChat();
  const stale = shopChat({ id: first.id });
  upstream.queue("One.", "Two.");
  await first.send("First");
  assert.equal(await stale.send("Second"), false);
  assert.deepEqual([stale.getState().error.code, outputs(stale)], ["conversation_changed", ["One."]]);
  assert.equal(await stale.send("Second"), true);
  assert.deepEqual(outputs(stale), ["One.", "Two."]);
});

test("the next message works after one that the provider rejected, before and after a reload", async (t) => {
  const chat = shopChat();
  const rejected = { http: { status: 400, error: { code: "invalid_prompt", message: "No." } } };
  const answers = { First: "One.", Bad: rejected, Second: "Two.", Third: "Three." };
  // Baton probes a refusal with further requests, so the script goes by what is asked, and not by order.
  const { respond } = upstream.settings;
  upstream.settings.respond = (request) => answers[request.userText] ?? respond(request);
  t.after(() => (upstream.settings.respond = respond));
  for (const text of ["First", "Bad", "Second", "Bad"]) assert.equal(await chat.send(text), true, text);
  const reloaded = shopChat({ id: chat.id });
  await reloaded.load();
  assert.equal(await reloaded.send("Third"), true);
  assert.equal(outputs(reloaded).at(-1), "Three.");
});

test("stop, asked before the turn has an id, still stops it", async () => {
  const chat = shopChat();
  upstream.settings.respond = ((respond) => (request) =>
    request.userText === "Never mind" ? [{ stall: { until: new Gate() } }] : respond(request))(
    upstream.settings.respond,
  );
  const sent = chat.send("Never mind");
  await chat.stop();
  await sent;
  assert.deepEqual([lastTurn(chat).status, lastTurn(chat).reason], ["cancelled", "user"]);
});

test("closing just after a send does not lose the message", async () => {
  const chat = shopChat();
  upstream.queue("Got it.");
  const sent = chat.send("Leaving now");
  chat.close();
  assert.equal(await sent, true);
  await eventually(async () => assert.equal((await client.history(chat.id)).turns[0].output_text, "Got it."));
});

test("a client tool that throws, or is missing, is explained to the model", async () => {
  const failing = { read_cart: () => Promise.reject(Error("The cart is locked.")) };
  for (const [own, told] of [
    [failing, /The cart is locked/],
    [{}, /no tool named read_cart/],
  ]) {
    const chat = shopChat({ tools: own });
    upstream.queue([{ call: "read_cart" }], (request) => request.context.at(-1).output);
    await chat.send("My cart?");
    assert.match(lastTurn(chat).output_text, told);
  }
});

test("live state equals the history's, through older pages", async () => {
  const chat = shopChat();
  upstream.queue([{ reasoning: "Add." }, { call: "calculator", arguments: { expression: "1+1" } }], "Two.");
  for (let count = 0; count < 22; count++) await chat.send(`Message ${count}`);
  const reloaded = shopChat({ id: chat.id });
  await reloaded.load();
  assert.equal(reloaded.getState().turns.length, 20);
  await reloaded.loadOlder();
  await reloaded.load();
  const gist = ({ turns }) =>
    turns.map(({ turn_id, input, status, parts }) => [
      turn_id,
      input,
      status,
      parts.map((part) => part.text ?? part.status),
    ]);
  assert.deepEqual(gist(reloaded.getState()), gist(chat.getState()));
  assert.equal(reloaded.getState().before, null);
});
