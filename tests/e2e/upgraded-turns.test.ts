// Format 1 recorded less than format 2 needs. What happened under it must still stay known, and be erased on time.
import assert from "node:assert/strict";
import { test } from "node:test";
import { INTERRUPTED_USER, REFUND, RESTING_USER } from "../stored-formats/eventful.ts";
import { amend, variantOf, type Rows } from "../stored-formats/variant.ts";
import { eventually, startBaton, startToolServer } from "./support/index.ts";
import { each, ending, lines } from "./support/readings.ts";
import { objectOf, shared } from "./support/stage.ts";

const tools = await shared(startToolServer(() => "Receipt R-2"));
const TOOLS = {
  TOOL_REFUND: { parameters: objectOf({ order: { type: "string" } }), http: { url: tools.url } },
  TOOL_CRM: { hosted: { type: "mcp", server_url: tools.url } },
};
const SHOP = { model: "any", tools: { refund: "allow", crm: "ask" } };
const POINTER = { ...SHOP, state: "pointer", resume_seconds: 1 };
const REGENERATE = { input: "Refund me", parent: null };

async function open(id: string, agent, edit?: (rows: Rows) => void) {
  using variant = variantOf("1-eventful", id, edit);
  return await startBaton({ storage: variant.storage, vars: { ...TOOLS, AGENT_SHOP: agent } });
}

function erase(rows: Rows) {
  for (const key of rows.keys()) if (/^(items|events)\//.test(key)) rows.delete(key);
  amend(rows, "turn/1", { erased_segments: 4, events_erased: true });
  amend(rows, "conversation", { erased_through: 1 });
}

/** Adds a second turn, which replaced the first and made no call. */
function editFirstMessage(rows: Rows) {
  const { timeline, memory } = JSON.parse(rows.get("turn/1"));
  const second = {
    number: 2,
    segments: 2,
    memory: { ...memory, pointer: null, accepted: { turn: 2, segment: 2 } },
    timeline: { ...timeline, calls: [] },
    log: { rows: 0, last: { epoch: 0, sequence: 0 } },
  };
  amend(rows, "turn/1", second, "turn/2");
  rows.set("items/2/0", JSON.stringify([{ user: [{ text: "Hello" }] }]));
  rows.set("items/2/1", JSON.stringify([{ assistant: "Hi" }]));
  rows.set("branches/0", "[2]");
  amend(rows, "conversation", { turns: 2, has_branches: true });
}

test("a refund whose arguments were erased is not made again", async () => {
  await using baton = await open("refunded", POINTER, erase);
  baton.upstream.queue([REFUND], "Done.");
  const again = await baton.user(RESTING_USER).turn("refunded", REGENERATE);
  assert.deepEqual([each(again, "tool.result", "recorded"), tools.calls], [[true], []]);
  assert.match(lines(baton.upstream.requests.at(-1).context).at(-1), /arguments were not kept/);
});

test("an MCP call is recognised, though the trace did not say whose tool it was", async () => {
  await using baton = await open("refunded", SHOP);
  baton.upstream.queue(
    [{ mcpApproval: { server: "crm", name: "refund", arguments: REFUND.arguments } }],
    "Done.",
  );
  const again = await baton.user(RESTING_USER).turn("refunded", REGENERATE);
  assert.deepEqual([ending(again), each(again, "tool.result", "recorded")], ["completed", [true]]);
});

test("the model is told, once, of a refund that an edit left behind", async () => {
  await using baton = await open("refunded", SHOP, editFirstMessage);
  for (const input of ["Was I refunded?", "Thanks"]) {
    assert.equal(ending(await baton.user(RESTING_USER).turn("refunded", input)), "completed");
    const seen = lines(baton.upstream.requests.at(-1).context);
    assert.equal(seen.filter((line) => /A-17.*Receipt R-1/.test(line)).length, 1, seen.join("\n"));
  }
});

test("a turn that ends under a broken configuration is erased once that is mended", async () => {
  await using baton = await open("streaming", { ...POINTER, lable: "typo" });
  await eventually(() => assert.match(baton.storedText(), /"ending":\{"failed"/), 30_000);
  await baton.restart({ AGENT_SHOP: POINTER });
  // Nobody need come back to the conversation for this.
  await eventually(() => assert.doesNotMatch(baton.storedText(), /"are_events_erased":false/), 30_000);
  const { turns } = (await baton.user(INTERRUPTED_USER).history("streaming")).body;
  assert.deepEqual(
    turns.map(({ input }) => input),
    ["", ""],
  );
});
