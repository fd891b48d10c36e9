// A reply that is stopped or cut short must not cost the conversation what came before it.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { agent, Chat } from "./support/chat.ts";
import { Gate } from "./support/index.ts";
import { each, ending, lines } from "./support/readings.ts";
import { shared, startChats, startChatTools } from "./support/stage.ts";

const tools = await shared(startChatTools());
const baton = await shared(
  startChats({
    upstream: { contextWindow: 2000 },
    vars: { TOOL_FETCH: { http: { url: tools.url } }, AGENT_CHAT: agent({ tools: { fetch: "allow" } }) },
  }),
);
const { upstream } = baton;
const filler = (tokens) => "abc ".repeat(tokens);
const isPoisoned = ({ context }) => lines(context).join().includes("POISON");
const summaries = () => upstream.requests.filter(({ body }) => body.instructions?.startsWith("Summarise"));

// Each of these three takes a turn whose reply does not finish. `refuse` may turn a request away first.

async function stopped(chat, input, refuse?) {
  chat.respond = (request) => refuse?.(request) ?? ["Well", { stall: {} }];
  const turn = await chat.send(input);
  await turn.until("text.delta");
  await chat.cancel();
  assert.equal(ending(await turn.collect()), "cancelled: user");
  return turn;
}

async function cutShort(chat, input, refuse?) {
  chat.respond = (request) => refuse?.(request) ?? { output: "Well", incomplete: "max_output_tokens" };
  const turn = await chat.turn(input);
  assert.equal(ending(turn), "incomplete: max_output_tokens");
  return turn;
}

async function stoppedBeforeAnyToken(chat, input) {
  const held = new Gate();
  chat.respond = () => held.pass();
  await chat.send(input);
  await held.reached;
  assert.equal(ending(await chat.cancel()), "cancelled: user");
}

describe("a filtered message takes nothing else out of the context", { concurrency: true }, () => {
  for (const [how, leaveUnfinished] of Object.entries({
    "was stopped": stopped,
    "was stopped before any token": stoppedBeforeAnyToken,
    "reached max_output_tokens": cutShort,
  })) {
    test(`after a turn that ${how}`, async () => {
      const chat = new Chat(baton);
      await leaveUnfinished(chat, "My name is Ada");
      chat.respond = (request) => (isPoisoned(request) ? { incomplete: "content_filter" } : undefined);
      assert.equal(ending(await chat.turn("POISON")), "incomplete: content_filter");
      assert.equal((await chat.ask("What is my name?")).text, "Your name is Ada.");
      assert.equal(chat.seen[0], "user: My name is Ada");
    });
  }
});

// These count the provider's summaries and expire its responses, so they run one at a time.
for (const [how, leaveUnfinished] of Object.entries({ "is stopped": stopped, "is cut short": cutShort })) {
  describe(`when the reply ${how}, the next turn does not pay again`, () => {
    async function assertOneRequestRecallsName(chat) {
      const before = upstream.requests.length;
      const turn = await chat.ask("What is my name?");
      const statuses = upstream.requests.slice(before).map(({ status }) => status);
      assert.deepEqual([turn.text, statuses], ["Your name is Ada.", [200]]);
    }

    test("for a summary", async () => {
      const [chat, earlier] = [new Chat(baton), summaries().length];
      await chat.ask("My name is Ada");
      await chat.queue("Noted").ask(filler(1400));
      const turn = await leaveUnfinished(chat, filler(700));
      assert.deepEqual(each(turn, "notice", "code"), ["context_compacted"]);
      assert.equal(summaries().length, earlier + 1);
      chat.respond = undefined;
      await assertOneRequestRecallsName(chat);
    });

    test("for withholding a tool's output", async () => {
      const blocked = { http: { status: 400, error: { code: "invalid_prompt" } } };
      const refuse = (request) => (isPoisoned(request) ? blocked : undefined);
      const chat = new Chat(baton);
      await chat.ask("My name is Ada");
      chat.queue([{ call: "fetch" }]).tool = () => "POISON";
      const turn = await leaveUnfinished(chat, "Fetch it", refuse);
      assert.deepEqual(each(turn, "notice", "code"), ["context_repaired"]);
      chat.respond = refuse;
      await assertOneRequestRecallsName(chat);
    });

    test("for finding that the provider lost the chain", async () => {
      const chat = new Chat(baton);
      await chat.ask("My name is Ada");
      upstream.expireResponses();
      assert.deepEqual(each(await leaveUnfinished(chat, "Go on"), "notice", "code"), ["context_rebuilt"]);
      chat.respond = undefined;
      await assertOneRequestRecallsName(chat);
    });
  });
}
