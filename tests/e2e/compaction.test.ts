import assert from "node:assert/strict";
import { test } from "node:test";
import { agent, Chat } from "./support/chat.ts";
import { each, ending, lines } from "./support/readings.ts";
import { shared, startChats, startChatTools } from "./support/stage.ts";

const tools = await shared(startChatTools());
const allowed = { tools: { fetch: "allow" } };
const baton = await shared(
  startChats({
    upstream: { contextWindow: 2000 },
    vars: {
      TOOL_FETCH: { http: { url: tools.url } },
      AGENT_CHAT: agent(allowed),
      AGENT_TIDY: agent({ ...allowed, compact_at_tokens: 800 }),
    },
  }),
);
const { upstream } = baton;
const filler = (tokens) => "abc ".repeat(tokens);
const isSummary = ({ body }) => body.instructions?.startsWith("Summarise the conversation");
const notices = (turn) => each(turn, "notice", "code");

/** Turns of about 250 tokens, each with a call. Gives their notices. */
async function talk(chat, turns) {
  const seen = [];
  for (let turn = 0; turn < turns; turn++) {
    chat.queue([{ reasoning: "Look" }, { call: "fetch" }], "Noted");
    seen.push(...notices(await chat.ask(`Turn ${turn} ${filler(200)}`)));
  }
  return seen;
}

async function introduced(agentName) {
  const chat = new Chat(baton, agentName);
  chat.first = await chat.ask("My name is Ada");
  return chat;
}

/** Summaries carry no user, so these are answered for all chats at once. */
function answerSummaries(t, reply) {
  const { respond } = upstream.settings;
  upstream.settings.respond = (request) => (isSummary(request) ? reply(request) : respond(request));
  t.after(() => (upstream.settings.respond = respond));
}

test("past the threshold, older turns are summarised for the model and kept for the user", async () => {
  const chat = await introduced("tidy");
  const seen = await talk(chat, 10);
  assert.deepEqual(new Set(seen), new Set(["context_compacted"]));
  assert.ok(seen.length >= 2 && seen.length <= 4, `${seen.length} summaries`);
  assert.deepEqual(
    upstream.requests.flatMap((request) => request.refusal ?? []),
    [],
  );
  assert.equal((await chat.ask("What is my name?")).text, "Your name is Ada.");
  assert.match(chat.seen[0], /^user: \[A summary.*\n.*name is Ada/);

  const summaries = upstream.requests.filter(isSummary);
  assert.ok(summaries.every(({ body }) => body.store === false && !body.tools && !body.previous_response_id));
  const summarisedOrKept = [...summaries.flatMap(({ context }) => lines(context)), ...chat.seen].join();
  assert.deepEqual(summarisedOrKept.match(/(?<=Turn )\d/g).join(""), "0123456789");
  const { turns } = await chat.history();
  assert.deepEqual([turns.length, turns[0].input], [12, "My name is Ada"]);
  assert.doesNotMatch(JSON.stringify(turns), /The user's name/);

  await chat.ask("From the top", { parent: chat.first.turnId });
  // The branch leaves ten POSTs behind, and the model must be told of them.
  assert.match(chat.seen[2], /10 call\(s\) to these tools already ran, or may have: fetch/);
  assert.deepEqual(chat.seen.toSpliced(2, 1), [
    "user: My name is Ada",
    "assistant: Hello, Ada.",
    "user: From the top",
  ]);
});

test("an overflow is healed within the turn, and the summary outlasts the chain", async () => {
  const chat = await introduced("chat");
  assert.deepEqual(new Set(await talk(chat, 12)), new Set(["context_compacted"]));
  assert.equal(chat.calls.length, 12);
  upstream.expireResponses();
  const turn = await chat.ask("What is my name?");
  assert.deepEqual([turn.text, notices(turn)], ["Your name is Ada.", ["context_rebuilt"]]);
});

test("a transcript of many times the window is summarised in pieces that fit", async (t) => {
  t.after(() => (upstream.settings.contextWindow = 2000));
  const chat = await introduced("chat");
  await talk(chat, 6);
  upstream.settings.contextWindow = 450;
  const turn = await chat.ask("What is my name?");
  assert.deepEqual([turn.text, notices(turn)], ["Your name is Ada.", ["context_compacted"]]);
});

test("a message that can never fit is rejected, and costs the conversation nothing", async () => {
  const chat = await introduced("chat");
  assert.equal(ending(await chat.turn(filler(3000))), "failed: context_overflow");
  await chat.ask("Shorter");
  assert.deepEqual(chat.seen, ["user: My name is Ada", "assistant: Hello, Ada.", "user: Shorter"]);
});

test("a tool's output that can never fit is replaced by an explanation", async () => {
  const chat = (await introduced("chat")).queue([{ call: "fetch" }]);
  chat.tool = () => filler(3000);
  assert.match((await chat.ask("Fetch it")).text, /withheld/);
  assert.equal((await chat.ask("What is my name?")).text, "Your name is Ada.");
});

test("a summary that fails does not fail a turn that still fits", async (t) => {
  answerSummaries(t, () => ({ output: "Half a sum", incomplete: "max_output_tokens" }));
  const chat = await introduced("tidy");
  assert.deepEqual(await talk(chat, 5), []);
  assert.equal(chat.seen[0], "user: My name is Ada");
});

for (const [name, reply] of Object.entries({
  "refuses to summarise": [{ refusal: "I cannot summarise that." }],
  "blocks the summary under its policy": { http: { status: 400, error: { code: "invalid_prompt" } } },
})) {
  test(`a full conversation is not stuck for good when the provider ${name}`, async (t) => {
    answerSummaries(t, ({ userText }) => (userText.includes("TOUCHY") ? reply : undefined));
    const chat = (await introduced("chat")).queue("Hm", filler(1500));
    await chat.ask("A TOUCHY subject");
    await chat.ask(filler(600));
    await chat.turn("Are you there?");
    assert.equal((await chat.ask("Hello?")).text, "You said: Hello?");
  });
}
