// Schemas work as generators write them, and arguments must be declared in them.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { oneCall, varsForTools } from "./support/one-call.ts";
import { shared, startStage } from "./support/stage.ts";

const object = (properties, rest = {}) => ({ type: "object", properties, ...rest });
const holding = (schema, rest) => object({ v: schema }, rest);
const text = { type: "string" };
const DRAFT_7 = { $schema: "http://json-schema.org/draft-07/schema#" };
const PERSON = { $defs: { person: object({ name: text }) } };
const NO_DOTS = String.raw`^(?!\.)(?!.*\.\.)[\w-.]+$`;
const RENAME = object({ kind: { const: "rename" }, name: text }, { required: ["kind"] });
const GRANT = object({ kind: { const: "grant" }, role: text }, { required: ["kind"] });
const formatted = (format, ...lists) => [
  holding({ ...text, format }),
  ...lists.map((list) => list.map((v) => ({ v }))),
];

/** Each row has a schema, the arguments that it must send unchanged, and those that it must refuse. */
const CASES = {
  look_ahead: [holding({ ...text, pattern: NO_DOTS }, DRAFT_7), [{ v: "a.b" }], [{ v: "a..b" }, { v: "é" }]],
  back_reference: [
    holding({ type: "array", items: { anyOf: [{ ...text, pattern: String.raw`^(.)\1$` }, { const: "x" }] } }),
    [{ v: ["aa", "x", "😀😀"] }],
    [{ v: ["aa", "ab"] }],
  ],
  name_patterns: [
    object({}, { patternProperties: { "^(?!_)": text, "^(?=x)": { maxLength: 1 } } }),
    [{ "a.b": "long", x: "1" }, {}],
    [{ _method: "PUT" }, { a: 1 }, { x: "long" }],
  ],
  cents: [holding({ type: "number", multipleOf: 0.01 }), [{ v: 19.99 }, { v: 0.07 }], [{ v: 0.075 }]],
  nullable: [holding({ ...text, enum: ["a"], nullable: true }), [{ v: null }, { v: "a" }], [{ v: "b" }]],
  nullable_reference: [
    holding({ allOf: [{ $ref: "#/$defs/person" }], nullable: true }, PERSON),
    [{ v: null }, { v: { name: "Al" } }],
    [{ v: 1 }, { v: { role: "admin" } }],
  ],
  exclusive_flag: [holding({ type: "integer", minimum: 0, exclusiveMinimum: true }), [{ v: 1 }], [{ v: 0 }]],
  old_tuple: [
    holding({ type: "array", items: [text], additionalItems: false }),
    [{ v: ["a"] }],
    [{ v: [1] }],
  ],
  recursive: [
    { $ref: "#/$defs/Node", $defs: { Node: object({ next: { $ref: "#/$defs/Node" } }) } },
    [{ next: { next: {} } }],
    [{ next: 1 }],
  ],
  keyword_names: [
    object({ pattern: text, nullable: { type: "boolean" } }),
    [{ pattern: "(", nullable: true }],
    [],
  ],
  undeclared: [holding(text), [{ v: "a" }], [{ v: "a", role: "admin" }, { _method: "DELETE" }]],
  undeclared_within: [
    holding({ type: "array", items: { anyOf: [{ $ref: "#/$defs/person" }, { type: "null" }] } }, PERSON),
    [{ v: [{ name: "Al" }, null] }],
    [{ v: [{ name: "Al", role: "admin" }] }],
  ],
  union: [
    holding(
      { type: "array", items: { oneOf: [RENAME, { $ref: "#/$defs/a~1grant" }] } },
      { $defs: { "a/grant": GRANT } },
    ),
    [
      {
        v: [
          { kind: "rename", name: "Al" },
          { kind: "grant", role: "admin" },
        ],
      },
    ],
    [{ v: [{ kind: "rename", role: "admin" }] }, { v: [{ kind: "grant", name: "Al" }] }],
  ],
  union_under_an_odd_name: [
    object(
      { "a/b ~é%": { anyOf: [RENAME, GRANT] }, p: { ...text, pattern: NO_DOTS } },
      { $id: "urn:example:odd" },
    ),
    [{ "a/b ~é%": { kind: "grant", role: "admin" } }],
    [{ "a/b ~é%": { kind: "rename", role: "admin" } }],
  ],
  condition: [
    object(
      { kind: text },
      { if: GRANT, else: object({ name: text }), dependentSchemas: { name: object({ note: text }) } },
    ),
    [{ kind: "rename", name: "Al", note: "" }],
    [
      { kind: "grant", name: "Al" },
      { kind: "rename", note: "" },
    ],
  ],
  time: formatted("time", ["10:30:00", "10:30", "10:30:00.5", "10:30:00+01:00"], ["25:00:00", "10", "noon"]),
  date_time: formatted(
    "date-time",
    ["2027-01-05T10:00:00", "2027-01-05T10:00Z", "2027-01-05T10:00:00.123-05:00"],
    ["2027-02-30T10:00:00", "2027-01-05", "tomorrow"],
  ),
  duration: formatted("duration", ["PT1.5S", "-P1D"], ["1.5", "P"]),
  uri: formatted("uri", ["urn:wiki:東京"], ["東京", "urn:a b"]),
  no_properties: [{ type: "object" }, [{}], [{ role: "admin" }]],
  declared_in_parts: [object({ a: text }, { allOf: [object({ b: text })] }), [{ a: "", b: "" }], [{ c: "" }]],
  free_form: [holding({ type: "object" }), [{ v: { any: 1 } }], [{ any: 1 }]],
  allows_more: [object({}, { additionalProperties: text }), [{ any: "a" }], [{ any: 1 }]],
};

const { baton, chat } = await shared(
  startStage((url) => {
    const tools = Object.entries(CASES).map(([name, [parameters]]) => [name, { parameters, http: { url } }]);
    return { vars: varsForTools(Object.fromEntries(tools)) };
  }),
);

describe("a tool's schema", { concurrency: true }, () => {
  for (const [name, [, accepted, refused]] of Object.entries(CASES)) {
    test(name.replaceAll("_", " "), async () => {
      for (const given of accepted) {
        const { sent, told } = await oneCall(chat("allow"), name, given);
        assert.deepEqual(sent?.body, given, told);
      }
      for (const given of refused) {
        assert.equal(
          (await oneCall(chat("ask"), name, given)).status,
          "invalid_arguments",
          JSON.stringify(given),
        );
      }
    });
  }

  test("is healthy in each of these forms", async () => {
    assert.deepEqual((await baton.client().get("/health")).body, { ok: true, problems: [] });
  });

  test("tells the model which rule it broke", async () => {
    const told = async (name, given) => (await oneCall(chat("allow"), name, given)).told;
    assert.match(await told("look_ahead", { v: "." }), /at \/v, it does not match the pattern \^\(\?!/);
    assert.match(await told("undeclared", { role: "admin" }), /the schema declares no `role`/);
  });
});
