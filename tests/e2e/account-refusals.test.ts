// None of these refusals is caused by what was said, so none may cost the conversation a word.
import assert from "node:assert/strict";
import { eventually } from "./support/index.ts";
import { ending } from "./support/readings.ts";
import { APIS, keysRun, lastShown, lookUp, notices, playScenes, refuse, shown } from "./support/scenes.ts";

const always = () => true;
const CAUSES = {
  "Gemini's bad key": {
    code: "upstream_auth",
    reply: refuse(400, [
      {
        error: {
          code: 400,
          message: "API key not valid. Please pass a valid API key.",
          status: "INVALID_ARGUMENT",
          details: [{ "@type": "type.googleapis.com/google.rpc.ErrorInfo", reason: "API_KEY_INVALID" }],
        },
      },
    ]),
  },
  "Anthropic's low credit": {
    code: "quota_exceeded",
    reply: refuse(400, {
      type: "error",
      error: {
        type: "invalid_request_error",
        message: "Your credit balance is too low to access the Anthropic API. Please go to Plans & Billing.",
      },
    }),
  },
  "a key, in unknown words": {
    reply: refuse(400, { error: { message: "Ce laissez-passer a été révoqué." } }),
  },
  "the credit, in unknown words": { reply: refuse(422, { detail: "The purse is empty. Feed the meter." }) },
  "the account, with no words at all": { reply: refuse(400, "") },
  "a setting, in unknown words": {
    reply: refuse(400, { error: { message: "That dial does not turn so far." } }),
    applies: ({ body }) => "temperature" in body,
  },
  // A probe that leaves out the tools or the instructions is accepted, and that proves nothing about the message.
  "the tools, in unknown words": {
    reply: refuse(422, { error: { message: "This one works bare-handed." } }),
    applies: ({ tools }) => tools.length > 0,
  },
  "the instructions, in unknown words": {
    reply: refuse(400, { error: { message: "This one takes no orders." } }),
    applies: ({ instructions }) => instructions.includes("Be brief."),
  },
};
const agent = { params: { temperature: 1.5 } };

const REGION = {
  http: {
    status: 403,
    error: {
      type: "request_forbidden",
      code: "unsupported_country_region_territory",
      // The provider's own words are left out, so that it is Baton that must name the region.
      message: "Not supported.",
    },
  },
};

const PIXEL =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const withImage = (text) => ({
  input: [
    { type: "text", text },
    { type: "image", url: `data:image/png;base64,${PIXEL}` },
  ],
});
const MISLEADING = {
  'a 404 about the model "qwen-image"': refuse(404, {
    error: { message: "The model `qwen-image` does not exist." },
  }),
  "a 400 about the tool download_report": refuse(400, {
    error: { message: "Invalid schema for function 'download_report': 'type' is required." },
  }),
};

await playScenes("a refusal of the account or a setting", (scene) => {
  for (const api of APIS) {
    for (const [name, { reply, code = "upstream_rejected", applies = always }] of Object.entries(CAUSES)) {
      const refusing = (request) => (applies(request) ? reply : undefined);

      scene(
        `over ${api}, for ${name}, fails as ${code} and keeps every message`,
        { api, agent },
        async ({ chat, primary }) => {
          // A first turn has no earlier context to try instead, so it is tested as well as a later one.
          for (const input of ["My name is Ada", "The code word is plum"]) {
            primary.settings.respond = refusing;
            const turn = await chat.turn(input);
            assert.equal(ending(turn), `failed: ${code}`);
            assert.ok(!notices(turn).some((notice) => notice.startsWith("context_")), String(notices(turn)));
            primary.settings.respond = undefined;
            assert.equal((await chat.ask("What is my name?")).text, "Your name is Ada.");
          }
          assert.match(lastShown(primary), /The code word is plum/);
        },
      );

      scene(
        `over ${api}, for ${name}, falls back`,
        { api, agent, fallback: { api } },
        async ({ chat, primary, backup }) => {
          await chat.ask("My name is Ada");
          primary.settings.respond = refusing;
          const turn = await chat.ask("What is my name?");
          assert.equal(turn.text, "Your name is Ada.");
          assert.deepEqual(
            notices(turn).filter((notice) => notice !== "provider_retry"),
            ["provider_fallback"],
          );
          assert.match(
            lastShown(backup),
            /user: My name is Ada\nassistant: Hello, Ada.\nuser: What is my name\?$/,
          );
        },
      );
    }

    const { reply: unknown } = CAUSES["the credit, in unknown words"];

    scene(
      `over ${api}, in a tool loop, is not blamed on the tool's output`,
      { api },
      async ({ chat, primary }) => {
        primary.queue([lookUp("tea")]);
        primary.settings.respond = () => unknown;
        chat.tool = () => "receipt 9";
        assert.equal(ending(await chat.turn("Buy tea.")), "failed: upstream_rejected");
        primary.settings.respond = undefined;
        await chat.ask("Did it work?");
        assert.match(lastShown(primary), /user: Buy tea\.\n.*\noutput: receipt 9\n/);
        assert.deepEqual(keysRun(chat), ["tea"]);
      },
    );

    scene(
      `over ${api}, by every model, turn after turn, loses nothing`,
      { api, fallback: { api } },
      async ({ chat, primary, backup }) => {
        primary.settings.respond = backup.settings.respond = () => unknown;
        for (const input of ["One", "Two", "Three", "Four"]) {
          assert.equal(ending(await chat.turn(input)), "failed: upstream_rejected");
        }
        primary.settings.respond = backup.settings.respond = undefined;
        const turn = await chat.ask("Five");
        const server = notices(turn).includes("provider_fallback") ? backup : primary;
        assert.match(lastShown(server), /One.*Two.*Three.*Four.*Five/s);
      },
    );

    scene(
      `over ${api}, that passes by itself, is not blamed on the message`,
      { api },
      async ({ chat, primary }) => {
        await chat.ask("Hello");
        // Any probe is accepted after this, the one without the message included.
        primary.queue(unknown);
        assert.notEqual(ending(await chat.turn("My name is Ada")), "failed: input_rejected");
        assert.equal((await chat.ask("What is my name?")).text, "Your name is Ada.");
      },
    );

    for (const [name, reply] of Object.entries(MISLEADING)) {
      scene(
        `over ${api}, such as ${name}, is no fault of an attachment`,
        { api },
        async ({ chat, primary }) => {
          await chat.ask(withImage("Here is one."));
          primary.settings.respond = () => reply;
          const turn = await chat.turn(withImage("My name is Ada"));
          assert.equal(ending(turn), "failed: upstream_rejected");
          assert.ok(!notices(turn).includes("context_repaired"));
          primary.settings.respond = undefined;
          assert.equal((await chat.ask("What is my name?")).text, "Your name is Ada.");
          assert.equal(JSON.stringify(primary.requests.at(-1).context).split(PIXEL).length - 1, 2);
        },
      );

      scene(
        `over ${api}, such as ${name}, falls back with the attachment`,
        { api, fallback: { api } },
        async ({ chat, primary, backup }) => {
          primary.settings.respond = () => reply;
          await chat.ask(withImage("Here is one."));
          assert.ok(JSON.stringify(backup.requests.at(-1).context).includes(PIXEL));
        },
      );
    }

    scene(
      `over ${api}, for the region, falls back`,
      { api, fallback: { api } },
      async ({ chat, primary }) => {
        primary.settings.respond = () => REGION;
        assert.deepEqual(notices(await chat.ask()), ["provider_fallback"]);
      },
    );

    scene(`over ${api}, for the region, says so`, { api }, async ({ chat, primary }) => {
      primary.settings.respond = () => REGION;
      const { status, error } = (await chat.turn("My name is Ada")).last;
      assert.equal(status, "failed");
      assert.match(error.message, /\bregion\b/i);
      primary.settings.respond = undefined;
      assert.equal((await chat.ask("What is my name?")).text, "Your name is Ada.");
    });

    for (const [name, reply] of Object.entries({
      "a firewall": refuse(403, "<html>Blocked</html>"),
      "its region": REGION,
    })) {
      scene(
        `over ${api}, by a 403 from ${name} in one conversation, makes no other skip the model`,
        { api, fallback: { api } },
        async ({ chat, newChat, primary }) => {
          primary.settings.respond = (request) =>
            shown(request).includes("POISON") ? reply : "From the first.";
          await chat.turn("POISON");
          const turn = await newChat().ask();
          assert.deepEqual([turn.text, notices(turn)], ["From the first.", []]);
        },
      );
    }
  }

  const pointer = { api: "responses", agent: { state: "pointer", resume_seconds: 1 } };
  scene("is not what a young response id that is not found yet means", pointer, async ({ chat, primary }) => {
    await chat.ask("My name is Ada");
    const foundAt = Date.now() + 7000;
    // Until the text is erased, Baton can send it instead of the id.
    await eventually(async () => assert.ok((await chat.reloaded()).erased));
    const message = `Previous response with id '${primary.requests[0].responseId}' not found.`;
    const error = { code: "previous_response_not_found", param: "previous_response_id", message };
    primary.settings.respond = ({ body }) =>
      body.previous_response_id && Date.now() < foundAt ? { http: { status: 400, error } } : undefined;
    assert.equal((await chat.ask("What is my name?")).text, "Your name is Ada.");
  });
});
