import assert from "node:assert/strict";
import { joinDeltas } from "./support/readings.ts";
import { APIS, keysRun, lookUp, playScenes } from "./support/scenes.ts";
import { objectOf } from "./support/stage.ts";

const ANSWER = "<think>Is 1 < 2?</think>\n\nYes.";
const TEXTS = ["Use a <think>tag</think> here.", "<thinker>Rodin</thinker>", "<thi", "<", " <b>Yes</b>"];

const parts = ({ events }) =>
  ["reasoning.delta", "text.delta"].map((type) => joinDeltas(events, type).trim());

await playScenes("a think block", (scene) => {
  for (const api of APIS) {
    scene(
      `over ${api} at the start of an answer is reasoning, wherever it is split`,
      { api },
      async ({ newChat, primary }) => {
        const halves = Array.from(ANSWER, (_, at) => [ANSWER.slice(0, at), ANSWER.slice(at)]);
        for (const text of [...halves, ANSWER.split(""), ["\n", ANSWER]]) {
          primary.queue([{ text }]);
          const chat = newChat();
          const turn = await chat.ask();
          for (const view of [turn, await chat.reloaded()]) {
            assert.deepEqual(parts(view), ["Is 1 < 2?", "Yes."], JSON.stringify([text, parts(view)]));
          }
          assert.equal(turn.last.output_text.trim(), "Yes.");
        }
      },
    );

    scene(`over ${api} is not what other text with a tag is`, { api }, async ({ chat, primary }) => {
      for (const text of TEXTS) {
        primary.queue([{ text: text.split("") }]);
        const turn = await chat.ask();
        assert.deepEqual(
          [turn.text, turn.last.output_text, turn.ofType("reasoning.delta")],
          [text, text, []],
        );
      }
    });

    const agent = { output_schema: objectOf({ ok: { type: "boolean" } }) };
    scene(
      `over ${api} does not spoil an answer under a schema`,
      { api, agent },
      async ({ chat, primary }) => {
        primary.queue('<think>Not {"ok":false}.</think>\n{"ok":true}');
        assert.deepEqual((await chat.ask()).last.output_json, { ok: true });
      },
    );

    scene(`over ${api} is reasoning in each step of a tool loop`, { api }, async ({ chat, primary }) => {
      primary.queue(["<think>Look.</think>", lookUp("tea")], "<think>Say.</think>Found.");
      assert.deepEqual([parts(await chat.ask()), keysRun(chat)], [["Look.Say.", "Found."], ["tea"]]);
    });

    scene(
      `over ${api} that the token limit cuts off is still reasoning`,
      { api },
      async ({ chat, primary }) => {
        primary.queue({ output: "<think>Still going", incomplete: "max_output_tokens" });
        const turn = await chat.turn();
        assert.deepEqual([parts(turn), turn.last.status], [["Still going", ""], "incomplete"]);
      },
    );
  }
});
