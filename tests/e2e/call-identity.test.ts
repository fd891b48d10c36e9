import assert from "node:assert/strict";
import { each, ending } from "./support/readings.ts";
import { APIS, keysRun, lastShown, lookUp, playScenes } from "./support/scenes.ts";

const sse = (events) => ({ raw: events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("") });

const call = (id, key) => ({
  type: "function_call",
  id: `fc_${id}`,
  call_id: `call_${id}`,
  name: "look_up",
  arguments: JSON.stringify({ key }),
  status: "completed",
});
const withoutId = ({ id: _id, ...item }) => item;
const opened = (item, output_index?) => [
  {
    type: "response.output_item.added",
    output_index,
    item: { ...item, arguments: "", status: "in_progress" },
  },
  {
    type: "response.function_call_arguments.delta",
    output_index,
    item_id: item.id ?? item.call_id,
    delta: item.arguments,
  },
];
const closed = (item, output_index?) => [{ type: "response.output_item.done", output_index, item }];
const whole = (item, index) => [...opened(item, index), ...closed(item, index)];

function response(events, output) {
  const head = { id: "resp_scripted", object: "response" };
  return sse([
    { type: "response.created", response: { ...head, status: "in_progress" } },
    ...events.flat(),
    { type: "response.completed", response: { ...head, status: "completed", output } },
  ]);
}

const fragment = (index, id, text) => ({
  index,
  ...(id && { id: `call_${id}`, type: "function" }),
  function: { ...(id && { name: "look_up" }), arguments: text },
});
const pieces = (index, id, key) => [
  fragment(index, id, ""),
  fragment(index, undefined, '{"key":'),
  fragment(index, undefined, `"${key}"}`),
];
const entire = (index, id, key) => fragment(index, id, JSON.stringify({ key }));

/** Each fragment gets a chunk of its own, and those in `last` share the chunk that finishes. */
function completion(fragments, last) {
  const chunk = (tool_calls, finish_reason) => ({
    id: "chatcmpl-scripted",
    choices: [{ index: 0, delta: { tool_calls }, finish_reason }],
  });
  const { raw } = sse([...fragments.map((it) => chunk([it], null)), chunk(last, "tool_calls")]);
  return { raw: `${raw}data: [DONE]\n\n` };
}

const [tea, jam, moreTea] = [call("a", "tea"), call("b", "jam"), call("c", "tea")];
const [bareTea, bareJam, bareMoreTea] = [tea, jam, moreTea].map(withoutId);

const RESPONSES = {
  "calls that are all opened, with no id or index, before any is closed": [
    response([opened(bareTea), opened(bareJam), closed(bareTea), closed(bareJam)], [bareTea, bareJam]),
    ["jam", "tea"],
  ],
  "such calls, closed in the other order": [
    response([opened(bareTea), opened(bareJam), closed(bareJam), closed(bareTea)], [bareTea, bareJam]),
    ["jam", "tea"],
  ],
  "two such calls that are alike": [
    response(
      [opened(bareTea), opened(bareMoreTea), closed(bareTea), closed(bareMoreTea)],
      [bareTea, bareMoreTea],
    ),
    ["tea", "tea"],
  ],
  "an Item that is opened and closed twice": [response([whole(tea, 0), whole(tea, 0)], [tea]), ["tea"]],
  "an Item that comes again under the next index": [
    response([whole(tea, 0), whole(tea, 1)], [tea, tea]),
    ["tea"],
  ],
  "an Item that comes again after another": [
    response([whole(tea, 0), whole(jam, 1), whole(tea, 0)], [tea, jam]),
    ["jam", "tea"],
  ],
  "a final list that has the call under new ids": [response([whole(tea, 0)], [call("x", "tea")]), ["tea"]],
  "a final list that has the calls under new ids, in another order": [
    response([whole(tea, 0), whole(jam, 1)], [call("x", "jam"), call("y", "tea")]),
    ["jam", "tea"],
  ],
  "a final list that has two alike calls under new ids": [
    response([whole(tea, 0), whole(moreTea, 1)], [call("x", "tea"), call("y", "tea")]),
    ["tea", "tea"],
  ],
  "a final list that spaces the arguments differently": [
    response([whole(tea, 0)], [{ ...call("x", "tea"), arguments: '{ "key": "tea" }' }]),
    ["tea"],
  ],
};

const CHAT = {
  "a last chunk that repeats the call": [completion(pieces(0, "a", "tea"), [entire(0, "a", "tea")]), ["tea"]],
  "a last chunk that repeats the call under the next index": [
    completion(pieces(0, "a", "tea"), [entire(1, "a", "tea")]),
    ["tea"],
  ],
  "a last chunk that repeats two calls with no index": [
    completion(
      [...pieces(0, "a", "tea"), ...pieces(1, "b", "jam")],
      [entire(undefined, "a", "tea"), entire(undefined, "b", "jam")],
    ),
    ["jam", "tea"],
  ],
  "two alike calls under one index, with different ids": [
    completion([entire(0, "a", "tea")], [entire(0, "c", "tea")]),
    ["tea", "tea"],
  ],
};

const IRRECONCILABLE = {
  "each have a call that the other lacks": response([whole(tea, 0)], [jam]),
  "share one call, and each have another": response([whole(tea, 0), whole(jam, 1)], [tea, call("x", "ham")]),
  "give one id different arguments": response([whole(tea, 0)], [call("a", "jam")]),
  "give one id different tools": response([whole(tea, 0)], [{ ...tea, name: "read_page" }]),
};

/** The tool, the browser and the model must all agree on how many calls there were. */
async function assertRuns({ chat, primary }, keys) {
  chat.tool = ({ body }) => `some ${body.key}`;
  const turn = await chat.ask();
  assert.deepEqual(keysRun(chat), keys);
  const ids = each(turn, "tool.called", "call_id");
  assert.equal(new Set(ids).size, keys.length);
  for (const type of ["tool.started", "tool.result"]) {
    assert.deepEqual(each(turn, type, "call_id").toSorted(), ids.toSorted(), type);
  }
  const seen = lastShown(primary);
  assert.equal(seen.match(/^call: /gm).length, keys.length, seen);
  assert.deepEqual(seen.match(/(?<=^output: some ).*/gm).toSorted(), keys);
  return turn;
}

await playScenes("a call is one call", (scene) => {
  for (const [api, shapes] of Object.entries({ responses: RESPONSES, chat: CHAT })) {
    for (const [name, [reply, keys]] of Object.entries(shapes)) {
      scene(`over ${api}, with ${name}`, { api }, async (it) => {
        it.primary.queue(reply);
        await assertRuns(it, keys);
      });
    }
  }

  for (const api of APIS) {
    scene(`over ${api}, two alike calls with different ids both run`, { api }, async (it) => {
      it.primary.queue([lookUp("tea"), lookUp("tea")]);
      await assertRuns(it, ["tea", "tea"]);
    });
  }

  // The cuts fall in the text, in the first call, between the calls and after both.
  for (const afterEvents of [7, 12, 15, 20]) {
    const setup = { api: "responses", settings: { resumeFromStart: true }, agent: { background: true } };
    scene(`when a resume after ${afterEvents} events replays from the start`, setup, async (it) => {
      const output = [{ text: ["Let ", "me."] }, lookUp("tea"), lookUp("jam")];
      it.primary.queue({ output, cut: { afterEvents, clean: true } }, " Done.");
      const turn = await assertRuns(it, ["jam", "tea"]);
      assert.equal(turn.text, "Let me. Done.");
      assert.ok(it.primary.requests.some(({ query }) => query.has("starting_after")));
    });
  }

  for (const [name, reply] of Object.entries(IRRECONCILABLE)) {
    scene(
      `nothing runs if the stream and the final list ${name}`,
      { api: "responses" },
      async ({ chat, primary }) => {
        primary.settings.respond = ({ context }) =>
          context.some(({ output }) => output) ? undefined : reply;
        const turn = await chat.turn("My name is Ada");
        assert.deepEqual([keysRun(chat), ending(turn)], [[], "failed: upstream_invalid"]);
        primary.settings.respond = undefined;
        assert.equal((await chat.ask("What is my name?")).text, "Your name is Ada.");
        assert.doesNotMatch(lastShown(primary), /^call: /m);
      },
    );
  }
});
