// JSON writes an emoji as two escapes, and a server that counts in UTF-16 can put them in different deltas.
import assert from "node:assert/strict";
import { joinDeltas } from "./support/readings.ts";
import { APIS, keysRun, lastShown, lookUp, playScenes } from "./support/scenes.ts";

const [HIGH, LOW] = "😀".split("");

await playScenes("an emoji", (scene) => {
  for (const api of APIS) {
    for (const [field, type] of [
      ["text", "text.delta"],
      ["reasoning", "reasoning.delta"],
    ]) {
      scene(`over ${api} survives a split in ${field}`, { api }, async ({ chat, primary }) => {
        primary.queue([{ [field]: [`Hi ${HIGH}`, `${LOW}${HIGH}`, "", LOW, HIGH, `${LOW}!`] }, " Bye."]);
        const turn = await chat.ask();
        for (const { events } of [turn, await chat.reloaded()])
          assert.match(joinDeltas(events, type), /^Hi 😀😀😀!/);
        assert.ok(turn.ofType(type).every(({ delta }) => delta.isWellFormed()));
        assert.equal(turn.last.output_text, turn.text);
        await chat.ask();
        if (field === "text") assert.match(lastShown(primary), /Hi 😀😀😀!/);
      });
    }

    scene(`over ${api} survives a split in a call's arguments`, { api }, async ({ chat, primary }) => {
      primary.queue([{ ...lookUp("😀"), cutAt: '{"key":"'.length + 1 }]);
      const turn = await chat.ask();
      assert.deepEqual(
        [keysRun(chat), joinDeltas(turn.events, "tool.arguments.delta")],
        [["😀"], '{"key":"😀"}'],
      );
      assert.match(lastShown(primary), /^call: look_up \{"key":"😀"\}$/m);
    });

    scene(`over ${api} whose other half never comes is dropped`, { api }, async ({ chat, primary }) => {
      primary.queue([{ text: [`a${HIGH}`, "b", `${LOW}c`, HIGH] }]);
      const turn = await chat.ask();
      assert.deepEqual([turn.text, turn.last.output_text], Array(2).fill("abc"));
    });

    scene(
      `over ${api} is not what an escaped backslash before "ud83d" starts`,
      { api },
      async ({ chat, primary }) => {
        primary.queue([{ text: ["Write \\ud83d", "\\ude00."] }]);
        assert.equal((await chat.ask()).text, "Write \\ud83d\\ude00.");
      },
    );

    for (const [name, output] of Object.entries({
      string: `Cut at ${HIGH}`,
      object: { page: `Cut at ${HIGH}` },
    })) {
      scene(
        `over ${api} that is cut at the end of a client tool's ${name} is U+FFFD`,
        { api },
        async ({ chat, primary }) => {
          primary.queue([{ call: "read_page" }]);
          const [{ call_id }] = (await chat.turn()).last.calls;
          const { status, body } = await chat.postAnswer({ call_id, output });
          assert.equal(status, 200, JSON.stringify(body));
          await primary.request((request) => request.status === 200 && request !== primary.requests[0]);
          assert.match(lastShown(primary), /^output: .*Cut at \ufffd/m);
        },
      );
    }
  }
});
