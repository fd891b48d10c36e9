// The server refuses for as long as it is shown the word POISON, and never says where the word is.
import assert from "node:assert/strict";
import { ending } from "./support/readings.ts";
import { APIS, keysRun, lastShown, lookUp, notices, playScenes, refuse, shown } from "./support/scenes.ts";

const UNKNOWN = refuse(400, { error: { message: "Das lesen wir hier nicht.", code: "E4711" } });
const QWEN = refuse(400, {
  error: {
    code: "data_inspection_failed",
    type: "data_inspection_failed",
    message: "Input data may contain inappropriate content.",
  },
});

function object(servers, reply = UNKNOWN) {
  for (const { settings } of servers.filter(Boolean)) {
    settings.respond = (request) => (shown(request).includes("POISON") ? reply : undefined);
  }
}

/** Holds six turns, with the word added to the texts that are named, and gives the texts that are innocent. */
async function talk({ chat, primary }, ...poisoned) {
  const innocent = [];
  const text = (label) => {
    if (poisoned.includes(label)) return `${label} POISON`;
    innocent.push(label);
    return label;
  };
  await chat.ask("My name is Ada");
  for (const turn of [1, 2, 3, 4, 5]) {
    if (turn === 2) primary.queue([lookUp(text("key 2"))]);
    chat.tool = () => text("result 2");
    primary.queue(text(`answer ${turn}`));
    await chat.ask(text(`question ${turn}`));
  }
  return innocent;
}

/** The repair must also last, or each later turn would pay for the same search. */
async function assertOnlyPoisonWent({ chat, primary, backup }, innocent) {
  const before = primary.requests.length;
  const turn = await chat.ask("What is my name?");
  assert.deepEqual(
    [turn.text, notices(turn).filter((code) => code !== "context_rebuilt")],
    ["Your name is Ada.", []],
  );
  assert.deepEqual(
    primary.requests.slice(before).map(({ status }) => status),
    [200],
  );
  // What has left the context word for word must at least have been summarised.
  const summarised = [...primary.requests, ...(backup?.requests ?? [])].filter(
    (request) =>
      request.status === 200 && JSON.stringify(request.body).includes("Summarise the conversation"),
  );
  const seen = [lastShown(primary), ...summarised.map(shown)].join("\n");
  assert.deepEqual(
    innocent.filter((text) => !seen.includes(text)),
    [],
    seen,
  );
}

function assertRepaired(turn) {
  assert.equal(ending(turn), "completed");
  assert.ok(notices(turn).includes("context_repaired"), `The notices were: ${notices(turn)}.`);
}

// The last column is what may go along with the offending text, since a call and its result are a pair.
const OLD_TEXTS = [
  ["the model's last answer", ["answer 5"]],
  ["the model's last answer, in Qwen's words", ["answer 5"], QWEN],
  ["an old answer", ["answer 1"]],
  ["an old message", ["question 3"]],
  ["an old tool output", ["result 2"]],
  ["an old call's arguments", ["key 2"], UNKNOWN, "result 2"],
  ["two old texts that are far apart", ["question 1", "answer 4"]],
];

await playScenes("refused text", (scene) => {
  for (const api of APIS) {
    for (const fallback of [undefined, { api }]) {
      const where = `over ${api}, with ${fallback ? "a fallback that refuses it too" : "no fallback"},`;

      for (const [name, poisoned, reply, companion] of OLD_TEXTS) {
        scene(`${where} goes alone if it is ${name}`, { api, fallback }, async (it) => {
          const innocent = (await talk(it, ...poisoned)).filter((text) => text !== companion);
          object([it.primary, it.backup], reply);
          assertRepaired(await it.chat.turn("question 6"));
          await assertOnlyPoisonWent(it, [...innocent, "question 6"]);
          assert.equal(it.chat.calls.length, 1);
          assert.match(JSON.stringify(await it.chat.history()), /question 1.*answer 5/);
        });
      }

      scene(
        `${where} takes only the other outputs of its step with it if it is a new output`,
        { api, fallback },
        async (it) => {
          const { chat, primary, backup } = it;
          await chat.ask("My name is Ada");
          object([primary, backup]);
          primary.queue([lookUp("tea"), lookUp("jam")]);
          chat.tool = ({ body }) => (body.key === "tea" ? "POISON" : "some jam");
          assertRepaired(await chat.turn("Shop."));
          await assertOnlyPoisonWent(it, ["user: Shop.", "jam"]);
          assert.deepEqual(keysRun(chat), ["jam", "tea"]);
        },
      );

      scene(`${where} is input_rejected if it is the new message`, { api, fallback }, async (it) => {
        const innocent = await talk(it);
        object([it.primary, it.backup]);
        assert.equal(ending(await it.chat.turn("POISON")), "failed: input_rejected");
        await assertOnlyPoisonWent(it, innocent);
      });

      scene(`${where} is input_rejected if it is the first message`, { api, fallback }, async (it) => {
        object([it.primary, it.backup]);
        assert.equal(ending(await it.chat.turn("POISON")), "failed: input_rejected");
        await it.chat.ask("My name is Ada");
        await assertOnlyPoisonWent(it, []);
      });
    }

    scene(
      `over ${api}, in an old answer and in the new message, leaves the chat usable`,
      { api },
      async (it) => {
        const innocent = await talk(it, "answer 3");
        object([it.primary]);
        assert.equal(ending(await it.chat.turn("More POISON")), "failed: input_rejected");
        await it.chat.ask("question 6");
        await assertOnlyPoisonWent(it, [...innocent, "question 6"]);
      },
    );

    for (const [name, poisoned, input] of [
      ["the new message", [], "POISON"],
      ["an old answer", ["answer 1"], "question 6"],
    ]) {
      scene(
        `over ${api}, in ${name}, ends well with a fallback that takes it`,
        { api, fallback: { api } },
        async (it) => {
          await talk(it, ...poisoned);
          object([it.primary]);
          await it.chat.ask(input);
          assert.equal((await it.chat.ask("What is my name?")).text, "Your name is Ada.");
          assert.deepEqual(notices(await it.newChat().ask()), [], "Another conversation skipped the model.");
        },
      );
    }
  }
});
