// A tool gets all that the model wrote and the approver saw, or the call is refused.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { agent } from "./support/chat.ts";
import { ADMIN_TOKEN, AUTH_SECRET, eventually, mintToken } from "./support/index.ts";
import { oneCall, varsForTools } from "./support/one-call.ts";
import { each } from "./support/readings.ts";
import { shared, startStage } from "./support/stage.ts";
import { partsOf, postMessages, userMessage } from "./support/use-chat.ts";

const open = { type: "object", additionalProperties: true };
const numbers = { type: "object", properties: { id: { type: "integer" }, amount: { type: "number" } } };
const [LOW, MIDDLE, HIGH] = ["89014103211118510720", "89014103211118510721", "89014103211118510722"];
const EXACT = `{"type":"object","properties":{"set":{"uniqueItems":true},"among":{"enum":[${LOW},${HIGH}]},
  "just":{"const":${MIDDLE}},"most":{"maximum":${MIDDLE}}}}`;

const { baton, chat } = await shared(
  startStage((url) => ({
    vars: {
      ...varsForTools({
        purge: {
          parameters: open,
          http: { method: "DELETE", url: `${url}/tickets?filter[owner]={user}&page[size]=10` },
        },
        assign: {
          parameters: { type: "object", properties: { to: {}, note: {} } },
          http: {
            method: "PATCH",
            url,
            body: { ticket: { assignee: "{to}" } },
            headers: { "x-note": "{note}" },
          },
        },
        cancel: {
          parameters: { type: "object", properties: { id: {}, version: {}, note: {} } },
          http: { url: `${url}/?id={id}`, headers: { "If-Match": "{version}" } },
        },
        search: { parameters: open, http: { method: "GET", url } },
        trigger: { parameters: open, http: { method: "GET", url }, idempotent: false },
        exact: `{"parameters":${EXACT},"http":{"url":"${url}"}}`,
        receipt: { http: { url }, show_output: true },
        team: { http: { url: `${url}/{claims.team}` } },
        pay: { parameters: numbers, http: { url } },
        order: { parameters: numbers, http: { method: "GET", url: `${url}/orders/{id}` } },
        slow: { http: { url }, timeout_ms: 2500 },
        named: { http: { url, headers: { "User-Agent": "Shop/2" } } },
      }),
      AGENT_REVIEW: agent({ tools: { pay: "review" } }),
      AGENT_TYPED: agent({
        tools: { receipt: "allow" },
        output_schema: {
          type: "object",
          properties: { id: { type: "integer" } },
          required: ["id"],
          additionalProperties: false,
        },
      }),
      REVIEW_WEBHOOK_URL: url,
      REVIEW_WEBHOOK_SECRET: AUTH_SECRET,
    },
  })),
);

const textAt = async (path, token) =>
  (await fetch(baton.url + path, { headers: { authorization: `Bearer ${await token}` } })).text();

describe("arguments", { concurrency: true }, () => {
  test("are sent beside the fixed fields whose siblings they are", async () => {
    const own = chat("allow");
    const { sent } = await oneCall(own, "purge", { "filter[status]": "closed", "page[number]": 2 });
    const fixed = { "filter[owner]": own.sub, "page[size]": "10" };
    assert.deepEqual(sent.query, { ...fixed, "filter[status]": "closed", "page[number]": "2" });
  });

  for (const given of [
    { "filter[owner]": "boss" },
    { "Filter.Owner": "boss" },
    { "filter[owner][ne]": "" },
    { filter: { status: "closed" } },
    { id: null },
    { id: [] },
    { id: [null] },
  ]) {
    test(`are refused, and nobody is asked, if ${JSON.stringify(given)} cannot be sent`, async () => {
      const { status, sent, told } = await oneCall(chat("ask"), "purge", given);
      assert.deepEqual([status, sent], ["invalid_arguments", undefined]);
      assert.ok(told.includes(Object.keys(given)[0]), told);
    });
  }

  test("are not put to anyone if the path or the user's claims rule the call out", async () => {
    assert.equal((await oneCall(chat("ask"), "order", {})).status, "invalid_arguments");
    assert.equal((await oneCall(chat("ask"), "team")).status, "denied");
  });

  test("lose a null condition only in a call that merely reads", async () => {
    const { sent } = await oneCall(chat("allow"), "search", { id: null, q: "a" });
    assert.equal(sent.target, "/?q=a");
    for (const [tool, given] of [
      ["trigger", { id: null }],
      ["cancel", { id: null }],
      ["cancel", { id: 1, version: null }],
    ]) {
      assert.equal((await oneCall(chat("ask"), tool, given)).status, "invalid_arguments", tool);
    }
    assert.deepEqual((await oneCall(chat("allow"), "cancel", { id: 1, note: null })).sent.body, {
      note: null,
    });
  });

  test("keep a null in a body, and spaces in a header", async () => {
    const { sent } = await oneCall(chat("allow"), "assign", { to: null, note: " a b " });
    assert.deepEqual([sent.body, sent.headers["x-note"]], [{ ticket: { assignee: null } }, "%20a b%20"]);
  });
});

describe("numbers", { concurrency: true }, () => {
  const LONG = '{"id":89014103211118510720,"amount":0.12345678901234567890}';

  test("keep their digits in events, history, the review, its webhook and the request", async () => {
    const own = chat("review").queue([{ call: "pay", arguments: LONG }], "Paid");
    const turn = await own.turn("Pay");
    const user = mintToken({ sub: own.sub });
    await eventually(async () => {
      for (const shown of [
        await textAt(`${own.path}/turns/${own.turnId}/events`, user),
        await textAt(own.path, user),
        await textAt("/v1/admin/reviews", ADMIN_TOKEN),
        own.calls[0]?.text,
      ]) {
        assert.ok(shown?.includes(`"arguments":${LONG}`), shown);
      }
    });
    await own.review({ answers: [{ call_id: each(turn, "tool.called", "call_id")[0], approved: true }] });
    assert.equal(own.calls.find(({ headers }) => headers["baton-user"]).text, LONG);
  });

  test("reach `useChat` as strings if its parser would round them", async () => {
    const own = chat("ask").queue([{ call: "pay", arguments: '{"id":1311768467463790321,"amount":1.5}' }]);
    const messages = [{ id: "m1", role: "user", parts: [{ type: "text", text: "Pay" }] }];
    const reply = await fetch(`${baton.url}/v1/ai-sdk/ask`, {
      method: "POST",
      headers: { authorization: `Bearer ${await mintToken({ sub: own.sub })}` },
      body: JSON.stringify({ id: own.id, messages }),
    });
    assert.match(await reply.text(), /"input":\{"id":"1311768467463790321","amount":1\.5\}/);
  });

  test("reach it so in outputs and in `output_json` too, live and in history", async () => {
    const [long, shown] = ['{"id":1311768467463790321}', { id: "1311768467463790321" }];
    const own = chat("typed").queue([{ call: "receipt" }], long);
    own.tool = () => new Response(long);
    const parts = await partsOf(
      postMessages(own.user, "typed", { id: own.id, messages: [userMessage("m1", "Pay")] }),
    );
    const [, stored] = (await own.user.get(`/v1/ai-sdk/typed/${own.id}/messages`)).body.messages;
    for (const [all, metadata] of [
      [parts, parts.at(-1).messageMetadata],
      [stored.parts, stored.metadata],
    ]) {
      assert.deepEqual([all.find((part) => part.output).output, metadata.output_json], [shown, shown]);
    }
  });

  test("are compared by every digit", async () => {
    const fitting = `{"set":[${LOW},${MIDDLE},{"a":${LOW}},{"a":${HIGH}}],"among":${HIGH},"just":${MIDDLE},"most":${MIDDLE}}`;
    assert.equal((await oneCall(chat("allow"), "exact", fitting)).sent?.text, fitting);
    for (const [given, expected] of [
      [`{"set":[${MIDDLE},${LOW},${MIDDLE}.0]}`, "items at 0 and 2 are equal"],
      [`{"among":${MIDDLE}}`, `${LOW}, ${HIGH}`],
      [`{"just":${LOW}}`, MIDDLE],
      [`{"most":${HIGH}}`, `<=${MIDDLE}, but got ${HIGH}`],
    ]) {
      const { status, told } = await oneCall(chat("allow"), "exact", given);
      assert.ok(status === "invalid_arguments" && told.includes(expected), told);
    }
  });

  test("make another call if they differ only in a far digit", async () => {
    const own = chat("allow");
    own.queue([{ call: "pay", arguments: '{"id":89014103211118510720}' }], "Paid");
    own.queue([{ call: "pay", arguments: '{"id":89014103211118510721}' }], "Paid");
    await own.ask("Pay");
    await own.ask("Pay", { parent: null });
    assert.equal(own.calls.length, 2);
  });

  test("lose a `.0` only where the schema wants an integer", async () => {
    const { sent } = await oneCall(chat("allow"), "order", '{"id":4711.0,"amount":10.00}');
    assert.equal(sent.target, "/orders/4711?amount=10.00");
    assert.equal((await oneCall(chat("allow"), "pay", '{"id":1.5e3}')).sent.text, '{"id":1500}');
  });

  test("are refused if they only round to an integer, or are beyond any bound", async () => {
    for (const given of ['{"id":4711.00000000000000001}', '{"amount":1e999}']) {
      assert.equal((await oneCall(chat("allow"), "pay", given)).status, "invalid_arguments", given);
    }
  });

  for (const [expression, result] of [
    ["9007199254740993 + 2", /^9007199254740995$/],
    ["123456789012345678 * 987654321", /^121932631124828531222374638$/],
    ["2^100 % 1000", /^376$/],
    ["abs(-89014103211118510721) / 1", /^89014103211118510721$/],
    ["2^200", /^About 1\.60693804425899e\+?60\. This is not exact/],
    ["(10^40 + 1) - 10^40", /not exact/],
    ["floor(10^20 / 3)", /not exact/],
    ["3^200 % 7", /too large for an exact remainder/],
  ]) {
    test(`are exact in the calculator, or it says that they are not: ${expression}`, async () => {
      assert.match((await oneCall(chat("allow"), "calculator", { expression })).told, result);
    });
  }
});

test("a request names Baton as its user agent, unless the tool names another", async () => {
  const own = chat("allow");
  assert.match((await oneCall(own, "pay")).sent.headers["user-agent"], /^Baton\/\d/);
  assert.equal((await oneCall(chat("allow"), "named")).sent.headers["user-agent"], "Shop/2");
});

test("a call's timeout does not run while it waits for one of six connections", async () => {
  const own = chat("allow").queue(
    Array.from({ length: 18 }, () => ({ call: "slow" })),
    "Done",
  );
  // Local workerd has no such limit, so the tool queues the requests as Cloudflare would.
  const lanes = Array.from({ length: 6 }, () => Promise.resolve());
  own.tool = () => {
    const served = lanes.shift().then(() => sleep(1000));
    lanes.push(served);
    return served;
  };
  assert.deepEqual(each(await own.ask("Go"), "tool.result", "status"), Array(18).fill("ok"));
});
