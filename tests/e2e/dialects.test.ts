import assert from "node:assert/strict";
import { ending } from "./support/readings.ts";
import { APIS, keysRun, lastShown, lookUp, notices, playScenes, refuse } from "./support/scenes.ts";

const VENDORS = [
  ["gemini", "chat"],
  ["deepseek", "chat"],
  ["mistral", "chat"],
  ["groq", "chat"],
  ["groq", "responses"],
  ["workers-ai", "chat"],
  ["foundry", "responses"],
  ["foundry", "chat"],
];
const CAP = 500;
const agent = { params: { max_output_tokens: CAP } };
const BAD_KEY = { http: { status: 401, error: { code: "invalid_api_key" } } };

/** The model makes two calls at once, then one with no reasoning before it, and then answers. */
function shopper({ context, userText }) {
  if (!userText.endsWith("Shop.")) return undefined;
  const results = context.filter(({ type }) => type === "function_call_output").length;
  if (results === 0) return [{ reasoning: "Two things." }, lookUp("tea"), lookUp("jam")];
  return results === 2 ? [lookUp("ham")] : [{ reasoning: "That is all." }, "Bought."];
}

const refusals = ({ requests }) => requests.filter(({ status }) => status >= 400);

/** Adapting must cost the conversation nothing: no text, no call and no limit that the operator set. */
async function converse(chat, server) {
  chat.tool = ({ body }) => `some ${body.key}`;
  const turns = [];
  for (const input of ["My name is Ada", "Shop.", "What is my name?"]) turns.push(await chat.ask(input));
  assert.deepEqual(
    turns.map(({ text }) => text),
    ["Hello, Ada.", "Bought.", "Your name is Ada."],
  );
  assert.deepEqual(keysRun(chat), ["ham", "jam", "tea"]);
  assert.ok(!turns.flatMap(notices).includes("context_repaired"));
  assert.deepEqual(lastShown(server).match(/(?<=^output: some ).*/gm), ["tea", "jam", "ham"]);
  const { body } = server.requests.at(-1);
  assert.equal(body.max_output_tokens ?? body.max_completion_tokens ?? body.max_tokens, CAP);
}

async function converseTwice({ chat, newChat }, server) {
  await converse(chat, server);
  const before = refusals(server).length;
  await converse(newChat(), server);
  const again = refusals(server).slice(before);
  assert.deepEqual(
    again.map(({ refusal, status }) => refusal ?? status),
    [],
    "The second conversation was refused.",
  );
}

/** These servers are made up, so that no list of vendors' phrases can be what passes. */
const STRANGERS = {
  "refuses stream_options": [
    "chat",
    (body) => body.stream_options,
    "We have no use for stream_options here.",
  ],
  "refuses max_completion_tokens": [
    "chat",
    (body) => body.max_completion_tokens,
    "Champ inconnu : max_completion_tokens",
  ],
  "refuses safety_identifier": [
    "responses",
    (body) => body.safety_identifier,
    "Drop `safety_identifier`, please.",
  ],
  "refuses an empty content beside calls": [
    "chat",
    (body) => body.messages.some(({ content }) => content === ""),
    "messages: text content blocks must be non-empty",
  ],
};

await playScenes("a dialect", (scene) => {
  for (const [dialect, api] of VENDORS) {
    const vendor = { api, settings: { dialect, respond: shopper } };
    const name = `of ${dialect} over ${api}`;

    scene(`${name} works in a tool loop and on later turns, and is remembered`, { ...vendor, agent }, (it) =>
      converseTwice(it, it.primary),
    );

    for (const from of APIS) {
      const setup = { api: from, fallback: vendor, agent };
      scene(
        `${name} takes over from ${from} in the middle of a loop, and is remembered`,
        setup,
        async (it) => {
          // The first provider fails only once a tool has run. A refusal of the model is no outage, so each
          // conversation starts there.
          const gone = { http: { status: 404, error: { code: "model_not_found" } } };
          it.primary.settings.respond = (request) =>
            request.context.some(({ type }) => type === "function_call_output") ? gone : shopper(request);
          await converseTwice(it, it.backup);
        },
      );
    }

    scene(
      `${name} goes on after a turn that ended on a tool's result`,
      { ...vendor, agent },
      async ({ chat, primary }) => {
        primary.queue([lookUp("tea")], BAD_KEY);
        assert.equal(ending(await chat.turn("My name is Ada")), "failed: upstream_auth");
        assert.equal((await chat.ask("What is my name?")).text, "Your name is Ada.");
        assert.match(lastShown(primary), /^output: done/m);
      },
    );
  }

  for (const [from, to] of [
    ["deepseek", "groq"],
    ["deepseek", "mistral"],
    ["gemini", "deepseek"],
    ["mistral", "gemini"],
  ]) {
    const fallback = { api: "chat", settings: { dialect: to, respond: shopper } };
    const setup = { api: "chat", settings: { dialect: from }, fallback, agent };
    scene(`of ${from} is not carried over to ${to}`, setup, async ({ chat, primary, backup }) => {
      primary.settings.respond = (request) => (chat.calls.length > 0 ? BAD_KEY : shopper(request));
      await converse(chat, backup);
    });
  }

  const gemini = { api: "chat", settings: { dialect: "gemini", respond: shopper }, agent };
  scene("of gemini gets its own signatures back, and not the stand-in", gemini, async ({ chat, primary }) => {
    await converse(chat, primary);
    assert.doesNotMatch(JSON.stringify(primary.requests.map(({ body }) => body)), /skip_thought_signature/);
  });

  const deepseek = { api: "chat", settings: { dialect: "deepseek", respond: shopper }, agent };
  scene("of deepseek gets its own reasoning back on a later turn", deepseek, async ({ chat, primary }) => {
    await converse(chat, primary);
    const callers = primary.requests.at(-1).body.messages.filter(({ tool_calls }) => tool_calls);
    assert.deepEqual(
      callers.map(({ reasoning_content }) => reasoning_content),
      ["Two things.", ""],
    );
  });

  for (const [name, [api, offends, message]] of Object.entries(STRANGERS)) {
    const respond = (request) =>
      offends(request.body) ? refuse(400, { error: { message } }) : shopper(request);
    scene(`of an unknown server that ${name} is learnt`, { api, settings: { respond }, agent }, (it) =>
      converseTwice(it, it.primary),
    );
  }
});
