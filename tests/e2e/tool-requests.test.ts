import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { agent, Chat } from "./support/chat.ts";
import { each } from "./support/readings.ts";
import { shared, startChats, startChatTools } from "./support/stage.ts";

const tools = await shared(startChatTools());
const parameters = {
  type: "object",
  properties: {
    id: { type: "string" },
    note: { type: "string" },
    count: { type: "integer" },
    tags: { type: "array" },
  },
  additionalProperties: true,
};
const TOOLS = {
  TOOL_FIND: {
    parameters,
    http: {
      method: "GET",
      url: `${tools.url}/orgs/{claims.org.id}/orders/{id}?owner={user}`,
      headers: { authorization: { secret: "SHOP_TOKEN", prefix: "Bearer " }, "x-note": "{note}" },
    },
  },
  TOOL_CHANGE: {
    parameters,
    http: {
      url: `${tools.url}/orders/{id}`,
      body: { tenant: "{claims.org.id}", line: { amount: "{count}" }, live: true },
    },
  },
  TOOL_SUMMARY: { http: { method: "GET", url: `${tools.url}/summary` }, pick: ["total", "orders.id"] },
  TOOL_INNER: { parameters, service: { binding: "SHOP", method: "PUT", url: "/users/{user}/orders/{id}" } },
};
const baton = await shared(
  startChats({
    vars: {
      ...TOOLS,
      SHOP_TOKEN: "shop-token-123\n",
      AGENT_CHAT: agent({ tools: { find: "allow", change: "allow", summary: "allow", inner: "allow" } }),
    },
    services: {
      SHOP: async (request) => {
        const { method, url, headers } = request;
        return Response.json([
          method,
          new URL(url).pathname,
          headers.get("baton-user"),
          await request.json(),
        ]);
      },
    },
  }),
);

async function run(call, given, { claims = { org: { id: "acme" } }, reply = "done" } = {}) {
  const chat = new Chat(baton, "chat", claims).queue([{ call, arguments: given }], "Noted");
  chat.tool = () => reply;
  const turn = await chat.ask("Go");
  const [status] = each(turn, "tool.result", "status");
  return { chat, turn, status, sent: chat.calls[0], told: chat.seen.at(-1).replace("output: ", "") };
}

describe("a tool's request", { concurrency: true }, () => {
  test("takes arguments, claims and secrets in its path, query and headers", async () => {
    const { chat, turn, sent } = await run("find", { id: "A-1", note: "rush", count: 2, tags: ["x", "y z"] });
    assert.deepEqual(
      [sent.method, sent.target, sent.text],
      ["GET", `/orgs/acme/orders/A-1?owner=${chat.sub}&count=2&tags=x&tags=y%20z`, ""],
    );
    assert.partialDeepStrictEqual(sent.headers, {
      authorization: "Bearer shop-token-123",
      "x-note": "rush",
      "baton-user": chat.sub,
      "baton-conversation": chat.id,
      "idempotency-key": each(turn, "tool.called", "call_id")[0],
    });
    assert.doesNotMatch(
      JSON.stringify([turn.events, chat.requests.map(({ body }) => body)]),
      /shop-token|127\.0/,
    );
  });

  test("is a POST of the other arguments, with fixed fields that the model cannot override", async () => {
    const { sent } = await run("change", { id: "A-1", count: 3, note: "hi" });
    assert.deepEqual([sent.method, sent.target], ["POST", "/orders/A-1"]);
    assert.deepEqual(sent.body, { tenant: "acme", line: { amount: 3 }, live: true, note: "hi" });
    for (const fixed of [{ tenant: "other" }, { Live: false }]) {
      const refused = await run("change", { id: "A-1", ...fixed });
      assert.deepEqual([refused.status, refused.sent], ["invalid_arguments", undefined]);
    }
  });

  test("keeps the model's words as text", async () => {
    const { chat, sent } = await run("find", {
      id: "a/b?c=#é {user}",
      note: "x\r\nx-admin: 1",
    });
    assert.equal(sent.target, `/orgs/acme/orders/a%2Fb%3Fc%3D%23%C3%A9%20%7Buser%7D?owner=${chat.sub}`);
    assert.equal(sent.headers["x-admin"], undefined);
    assert.equal(decodeURIComponent(sent.headers["x-note"]), "x\r\nx-admin: 1");
  });

  for (const id of ["..", "", undefined]) {
    test(`is not sent with ${JSON.stringify(id)} in its path`, async () => {
      const { status, sent } = await run("find", { id });
      assert.deepEqual([status, sent], ["invalid_arguments", undefined]);
    });
  }

  test("is denied when the user's token lacks a claim", async () => {
    const { status, sent, told } = await run("change", { id: "A-1" }, { claims: { org: {} } });
    assert.deepEqual([status, sent], ["denied", undefined]);
    assert.match(told, /lacks the claim `org\.id`/);
  });

  test("passes on only the picked fields, and nothing of a reply that cannot be picked from", async () => {
    const reply = '{"card":"4242","total":1.10,"orders":[{"id":12345678901234567890,"card":"4242"}]}';
    assert.equal(
      (await run("summary", {}, { reply })).told,
      '{"total":1.10,"orders":[{"id":12345678901234567890}]}',
    );
    const { status, told } = await run("summary", {}, { reply: "<p>card 4242</p>" });
    assert.equal(status, "error");
    assert.doesNotMatch(told, /4242/);
  });

  test("goes over a service binding in the same way", async () => {
    const { chat, told } = await run("inner", { id: "A 1", count: 5 });
    assert.deepEqual(JSON.parse(told), ["PUT", `/users/${chat.sub}/orders/A%201`, chat.sub, { count: 5 }]);
  });
});
