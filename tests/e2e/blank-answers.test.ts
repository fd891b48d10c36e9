import assert from "node:assert/strict";
import { ending } from "./support/readings.ts";
import { APIS, keysRun, lookUp, notices, playScenes } from "./support/scenes.ts";

function promisingCalls(content) {
  const chunk = {
    id: "chatcmpl-scripted",
    choices: [{ index: 0, delta: { content }, finish_reason: "tool_calls" }],
  };
  return { raw: `data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n` };
}

const BLANKS = {
  "no output": [{ output: [] }],
  "only white space": [{ output: [{ text: ["\n", " \n"] }] }],
  "only reasoning": [{ output: [{ reasoning: "Hm." }] }],
  "tool_calls and no call": [promisingCalls(""), ["chat"]],
  "tool_calls, some text and no call": [promisingCalls("Let me look."), ["chat"]],
};

await playScenes("an answer", (scene) => {
  for (const [name, [reply, apis = APIS]] of Object.entries(BLANKS)) {
    for (const api of apis) {
      scene(`over ${api} with ${name} is retried`, { api }, async ({ chat, primary }) => {
        primary.queue(reply, "Here it is.");
        assert.equal((await chat.ask()).text, "Here it is.");
      });

      scene(
        `over ${api} with ${name}, every time, fails and keeps the message`,
        { api },
        async ({ chat, primary }) => {
          primary.settings.respond = () => reply;
          assert.equal(ending(await chat.turn("My name is Ada")), "failed: upstream_invalid");
          primary.settings.respond = undefined;
          assert.equal((await chat.ask("What is my name?")).text, "Your name is Ada.");
        },
      );
    }
  }

  for (const api of APIS) {
    scene(
      `over ${api} that stays blank falls back`,
      { api, fallback: { api } },
      async ({ chat, primary }) => {
        primary.settings.respond = () => ({ output: [] });
        const turn = await chat.ask("My name is Ada");
        assert.deepEqual([turn.text, notices(turn).at(-1)], ["Hello, Ada.", "provider_fallback"]);
      },
    );

    scene(`over ${api} may be silence after a tool's result`, { api }, async ({ chat, primary }) => {
      primary.queue([lookUp("tea")]);
      primary.settings.respond = () => ({ output: [] });
      await chat.ask("My name is Ada");
      primary.settings.respond = undefined;
      assert.equal((await chat.ask("What is my name?")).text, "Your name is Ada.");
      assert.deepEqual(keysRun(chat), ["tea"]);
    });

    scene(
      `over ${api} that spent its limit on reasoning is incomplete, and is not retried`,
      { api },
      async ({ chat, primary }) => {
        primary.queue({ output: [{ reasoning: "Hm." }], incomplete: "max_output_tokens" });
        assert.deepEqual(
          [ending(await chat.turn()), primary.requests.length],
          ["incomplete: max_output_tokens", 1],
        );
      },
    );
  }

  scene(
    "with tool_calls and no call is no success after a tool's result either",
    { api: "chat" },
    async ({ chat, primary }) => {
      primary.queue([lookUp("tea")]);
      primary.settings.respond = () => promisingCalls("");
      assert.deepEqual([ending(await chat.turn()), keysRun(chat)], ["failed: upstream_invalid", ["tea"]]);
    },
  );
});
