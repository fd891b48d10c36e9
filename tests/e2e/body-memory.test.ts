// Whatever a body holds, reading it takes only a small multiple of its size. A seed decides each body.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { heavyOptions, KB, MB } from "./support/heavy-loads.ts";
import { startStage } from "./support/stage.ts";
import { measurableBuild, wasmMegabytes } from "./support/wasm-memory.ts";

const build = measurableBuild();
const SEED = Number(process.env.SEED ?? 1);
const MULTIPLE = 8;
/** An empty turn has grown the heap to a point, and the allocator rounds up from there. */
const SLACK_MB = 1;

/** Each is a piece that is repeated to fill a list, an object or a string. */
const ITEMS = [
  "0",
  "[]",
  "[[[[0]]]]",
  "{}",
  '{"a":{"b":0}}',
  '"a"',
  '{"type":"text"}',
  '{"call_id":""}',
  '{"role":"","parts":[]}',
];
const CHARACTERS = ["a", "a ", "\\n", "\\u0001", "\\/", "é", "\x7f", "\\ud83d"];

function fillers(bytes) {
  const repeated = (unit) => unit.repeat(bytes / Buffer.byteLength(unit));
  const fields = (value) =>
    Array.from({ length: bytes / (value.length + 8) }, (_, n) => `"${n.toString(36)}":${value}`);
  return [
    ...ITEMS.map((item) => () => `[${repeated(`${item},`)}${item}]`),
    ...["0", '"ask"'].map((value) => () => `{${fields(value).join()}}`),
    ...CHARACTERS.map((unit) => () => `"${repeated(unit)}"`),
    ...["AAAA", "AAA\\/", "AAAA\\n", "AAAA "].map(
      (unit) => () => `"data:image/png;base64,${repeated(unit)}"`,
    ),
    () => repeated("["),
  ];
}

const message = (role, part) => `{"id":"c","messages":[{"id":"m","role":"${role}","parts":${part}}]}`;
const ANSWERS = [
  '{"answers":@}',
  '{"answers":[{"call_id":"c","output":@}]}',
  '{"answers":[{"call_id":@}]}',
  '{"answers":[],"reviewer":@}',
];
/** Each route has its bodies, in which `@` is where the filler goes. */
const ROUTES = {
  "POST /v1/conversations/{id}/turns": [
    '{"input":@}',
    '{"input":"Hi","context":@}',
    '{"input":"Hi","timezone":@}',
    '{"input":"Hi","agent":@}',
    '{"input":"Hi","parent":@}',
    '{"input":[@]}',
    '{"input":[{"type":"image","url":@}]}',
    '{"input":[{"type":@}]}',
  ],
  "POST /v1/ai-sdk/{agent}": [
    '{"id":"c","messages":@}',
    '{"id":@,"messages":[]}',
    '{"id":"c","context":@,"messages":[{"role":"user","parts":[]}]}',
    message("user", "@"),
    message("user", '[{"type":"text","text":@}]'),
    message("user", '[{"type":"file","mediaType":"image/png","url":@}]'),
    message("assistant", '[{"type":"tool-a","toolCallId":"c","state":"output-available","output":@}]'),
  ],
  "POST /v1/conversations/{id}/turns/{turn}/answers": ANSWERS,
  "POST /v1/admin/users/{user}/conversations/{id}/turns/{turn}/answers": ANSWERS,
  "PATCH /v1/conversations/{id}": ['{"title":@}', "{@:1}"],
  "PUT /v1/admin/users/{user}/conversations/{id}/settings": ['{"tools":@}', '{"instructions":@}'],
  "POST /v1/admin/doctor": ['{"agent":@}'],
  "POST /v1/admin/compare": [
    '{"turns":@}',
    '{"input":"Hi","tool_outputs":{"a":@}}',
    '{"input":"Hi","tool_outputs":@}',
  ],
};

test("these are all the routes that take a body", () => {
  const { paths } = JSON.parse(readFileSync(new URL("../../docs/openapi.json", import.meta.url), "utf8"));
  const withBody = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods)
      .filter((method) => methods[method].requestBody)
      .map((method) => `${method.toUpperCase()} ${path}`),
  );
  assert.deepEqual(withBody.toSorted(), Object.keys(ROUTES).toSorted());
});

describe(`with seed ${SEED}, memory grows by at most ${MULTIPLE} times the body`, () => {
  for (const [route, templates] of Object.entries(ROUTES)) {
    test(route, async (t) => {
      let state = SEED;
      const random = () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
      await using stage = await startStage((url) => ({ ...heavyOptions(url), build }));
      const chat = stage.chat("heavy");
      stage.baton.upstream.settings.respond = () => ({ output: "Read.", usage: { input: 10 } });
      await chat.ask();
      const before = await wasmMegabytes(stage.baton);

      const [method, pattern] = route.split(" ");
      const client = pattern.startsWith("/v1/admin") ? stage.baton.admin : chat.user;
      const names = { id: chat.id, turn: chat.turnId, user: chat.sub, agent: "heavy" };
      const path = pattern.replaceAll(/\{(\w+)\}/g, (_, name) => names[name]);
      const most = MB - 4 * KB;
      let grown = 0;
      for (const template of templates) {
        for (const filler of fillers(Math.floor(most * (0.9 + random() / 10))).toSorted(
          () => random() - 0.5,
        )) {
          const body = template.replace("@", filler);
          const { status } = await client.call(method, path, { body });
          assert.ok(status < 500, `${body.slice(0, 120)} gave ${status}`);
          grown = (await wasmMegabytes(stage.baton)) - before;
          assert.ok(grown <= MULTIPLE + SLACK_MB, `${body.slice(0, 120)} grew it by ${grown} MB`);
        }
      }
      t.diagnostic(`grew by ${grown.toFixed(1)} MB`);
    });
  }
});
