import assert from "node:assert/strict";
import { ending } from "./support/readings.ts";
import { APIS, lastShown, lookUp, notices, playScenes, refuse, shown } from "./support/scenes.ts";

const WINDOW_CHARACTERS = 8000;
const filler = (characters) => "abc ".repeat(characters / 4);
const OPENROUTER = {
  code: "invalid_prompt",
  message: "This endpoint's maximum context length is 2000 tokens. However, you requested about 2210 tokens.",
};
const UNKNOWN = refuse(400, { error: { message: "Das passt nicht mehr hinein." } });

const WORDINGS = {
  "xAI's words": [
    refuse(400, {
      code: "Client specified an invalid argument",
      error: "This model's maximum prompt length is 2000 but the request contains 2210 tokens.",
    }),
  ],
  "Gemini's array": [
    refuse(400, [
      {
        error: {
          code: 400,
          message: "The input token count (2210) exceeds the maximum number of tokens allowed (2000).",
          status: "INVALID_ARGUMENT",
        },
      },
    ]),
  ],
  "OpenRouter's metadata": [
    refuse(400, {
      error: {
        message: "Provider returned error",
        code: 400,
        metadata: {
          raw: JSON.stringify({ error: { message: "prompt is too long: 2210 tokens > 2000 maximum" } }),
        },
      },
    }),
  ],
  "GLM's finish reason": [{ output: [], incomplete: "model_context_window_exceeded" }, ["chat"]],
  "OpenRouter's invalid_prompt": [{ http: { status: 400, error: OPENROUTER } }, ["responses"]],
  "OpenRouter's invalid_prompt in the stream": [{ failed: OPENROUTER }, ["responses"]],
  "unknown words": [UNKNOWN],
  "a 422 with no words": [refuse(422, "")],
};

/** A summary's request has to fit as well, as it would on a real server. */
const cramped = (reply) => ({
  respond: (request) => (shown(request).length > WINDOW_CHARACTERS ? reply : undefined),
});

async function outgrow(chat) {
  const seen = notices(await chat.ask("My name is Ada"));
  for (let turn = 0; turn < 14; turn++) seen.push(...notices(await chat.ask(`Turn ${turn} ${filler(1000)}`)));
  assert.equal((await chat.ask("What is my name?")).text, "Your name is Ada.");
  return seen;
}

await playScenes("an overflow", (scene) => {
  for (const [name, [reply, apis = APIS]] of Object.entries(WORDINGS)) {
    for (const api of apis) {
      scene(
        `over ${api}, in ${name}, is summarised`,
        { api, settings: cramped(reply) },
        async ({ chat, primary }) => {
          const seen = await outgrow(chat);
          assert.ok(seen.includes("context_compacted") && !seen.includes("context_repaired"), String(seen));
          assert.match(lastShown(primary), /user: Turn 13 abc/);
        },
      );
    }
  }

  for (const api of APIS) {
    const small = { api, settings: cramped(UNKNOWN) };

    scene(
      `over ${api}, in unknown words, ends well with a roomier fallback`,
      { ...small, fallback: { api } },
      async ({ chat }) => {
        assert.ok(!(await outgrow(chat)).includes("context_repaired"));
      },
    );

    scene(
      `over ${api}, in unknown words, is summarised if the fallback is as small`,
      { ...small, fallback: small },
      async ({ chat }) => {
        assert.ok((await outgrow(chat)).includes("context_compacted"));
      },
    );

    // A request without the message is accepted here, and yet a summary makes room for it.
    scene(
      `over ${api}, in unknown words, is not blamed on a long message that fits alone`,
      small,
      async ({ chat, primary }) => {
        await chat.ask("My name is Ada");
        for (let turn = 0; turn < 5; turn++) await chat.ask(`Turn ${turn} ${filler(1000)}`);
        await chat.ask(`The long one ${filler(4000)}`);
        assert.match(lastShown(primary), /The long one (abc ){999}/);
        assert.equal((await chat.ask("What is my name?")).text, "Your name is Ada.");
      },
    );

    scene(
      `over ${api}, in unknown words, by one message alone, costs only that message`,
      small,
      async ({ chat }) => {
        await chat.ask("My name is Ada");
        const turn = await chat.turn(filler(2 * WINDOW_CHARACTERS));
        assert.match(ending(turn), /^failed: (input_rejected|context_overflow)$/);
        assert.equal((await chat.ask("What is my name?")).text, "Your name is Ada.");
      },
    );

    scene(
      `over ${api}, in unknown words, by a tool's output, ends well`,
      small,
      async ({ chat, primary }) => {
        await chat.ask("My name is Ada");
        primary.queue([lookUp("all")]);
        chat.tool = () => filler(WINDOW_CHARACTERS + 1000);
        await chat.ask("Look it all up.");
        assert.equal((await chat.ask("What is my name?")).text, "Your name is Ada.");
        assert.equal(chat.calls.length, 1);
      },
    );
  }
});
