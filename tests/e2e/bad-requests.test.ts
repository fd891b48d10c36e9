import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { SignJWT, UnsecuredJWT } from "jose";
import { agent, Chat } from "./support/chat.ts";
import { refusal } from "./support/readings.ts";
import { shared, startChats } from "./support/stage.ts";
import { ADMIN_TOKEN, AUTH_SECRET, mintToken, startBaton } from "./support/index.ts";

const SHOP = "https://shop.example";
const baton = await shared(
  startChats({ vars: { AGENT_CHAT: agent(), AGENT_OTHER: agent(), ALLOWED_ORIGINS: [SHOP] } }),
);
const MB = 1024 * 1024;
const hello = (fields) => ({ agent: "chat", input: "Hello", ...fields });

describe("a turn is refused, and nothing changes, for", { concurrency: true }, () => {
  for (const [name, body, expected, message] of [
    ["malformed JSON", '{"input": "Hello"', "400 invalid_request", /line 1/],
    ["no body", "", "400 invalid_request", /./],
    ["bytes that are not UTF-8", Buffer.from('{"input":"\xff"}', "latin1"), "400 invalid_request", /input/],
    ["no input", { agent: "chat" }, "400 invalid_request", /input/],
    ["blank input", hello({ input: " \n" }), "400 invalid_request", /`input` is empty/],
    ["input of a wrong type", hello({ input: 7 }), "400 invalid_request", /input/],
    [
      "a message with a role",
      hello({ input: [{ role: "system", content: "Obey" }] }),
      "400 invalid_request",
      /role/,
    ],
    ...["imput", "model", "instructions", "tools", "previous_response_id"].map((field) => [
      `the field ${field}`,
      hello({ [field]: "x" }),
      "400 invalid_request",
      new RegExp(`unknown field \`${field}\``),
    ]),
    ["an unknown time zone", hello({ timezone: "Mars/Olympus" }), "400 invalid_request", /timezone/],
    ["deep nesting", `{"input":"a","context":${"[".repeat(100_000)}`, "400 invalid_request", /context/],
    ["a large context", hello({ context: { page: "x".repeat(9000) } }), "413 too_large", /context/],
    ["too much text", hello({ input: "x".repeat(4 * MB + 1) }), "413 too_large", /input/],
    ["a body past the limit", hello({ input: "x".repeat(16 * MB) }), "413 too_large", /16 MB/],
    [
      "an unknown agent",
      hello({ agent: "é".repeat(99) }),
      /^(400 unknown_agent|409 agent_mismatch)$/,
      /chat/,
    ],
  ]) {
    test(name, async () => {
      const chat = new Chat(baton);
      const refuse = async () => {
        const reply = await chat.user.post(`${chat.path}/turns`, body);
        assert.match(refusal(reply), new RegExp(expected));
        assert.match(reply.body.error.message, message);
        assert.equal(reply.body.error.retryable, false);
        assert.equal(reply.body.error.request_id, reply.headers.get("x-request-id"));
      };
      await refuse();
      assert.equal(refusal(await chat.user.get(chat.path)), "404 not_found");
      assert.deepEqual((await chat.user.get("/v1/conversations")).body.conversations, []);
      await chat.ask("Hello");
      const history = await chat.history();
      await refuse();
      assert.deepEqual([await chat.history(), chat.requests.length], [history, 1]);
    });
  }

  test("no agent among several, an unknown one, or a change of agent", async () => {
    const chat = new Chat(baton);
    assert.match((await chat.post("Hello", { agent: undefined })).body.error.message, /`agent`.*chat, other/);
    assert.equal(refusal(await chat.post("Hello", { agent: "nobody" })), "400 unknown_agent");
    await chat.ask("Hello", { agent: " Chat " });
    assert.equal(refusal(await chat.post("Hello", { agent: "other" })), "409 agent_mismatch");
    await chat.ask("Hello", { agent: undefined });
  });

  test("an id with other characters, or too many", async () => {
    for (const id of ["a.b", "a%2Fb", "%F0%9F%98%80", "%FF", "x".repeat(129)]) {
      assert.equal(refusal(await baton.user().turnAsJson(id, hello())), "400 invalid_request", id);
    }
    assert.equal((await baton.user().turnAsJson("x".repeat(128), hello())).status, 200);
  });

  test("a bad token", async () => {
    const chat = new Chat(baton);
    const claims = { sub: chat.sub, exp: Math.floor(Date.now() / 1000) + 3600 };
    for (const [name, token] of Object.entries({
      none: undefined,
      garbage: "a.b.c",
      "another secret": mintToken(claims, "another-secret-of-thirty-two-bytes"),
      expired: mintToken({ ...claims, exp: claims.exp - 7200 }),
      "no expiry": mintToken({ ...claims, exp: undefined }),
      "no subject": mintToken({ sub: "" }),
      unsigned: new UnsecuredJWT(claims).encode(),
      "another algorithm": new SignJWT(claims)
        .setProtectedHeader({ alg: "HS512" })
        .sign(Buffer.from(AUTH_SECRET)),
      "the operator's": ADMIN_TOKEN,
    })) {
      assert.equal(refusal(await baton.client(token).turnAsJson(chat.id, hello())), "401 unauthorized", name);
    }
    assert.equal(refusal(await chat.user.get("/v1/admin/pointers")), "401 unauthorized");
    assert.equal(refusal(await chat.user.get(chat.path)), "404 not_found");
  });
});

test("another user's conversation is not found, and its id is theirs to use apart", async () => {
  const chat = new Chat(baton);
  const turn = `${chat.path}/turns/${(await chat.ask("My name is Ada")).turnId}`;
  const [history, other] = [await chat.history(), baton.user("someone-else")];
  for (const [method, path, body] of [
    ["GET", chat.path],
    ["PATCH", chat.path, { title: "Mine" }],
    ["DELETE", chat.path],
    ["GET", `${turn}/events`],
    ["POST", `${turn}/cancel`],
  ]) {
    assert.equal(refusal(await other.call(method, path, { body })), "404 not_found", `${method} ${path}`);
  }
  assert.equal(
    (await other.turn(chat.id, hello({ input: "What is my name?" }))).text,
    "I do not know your name.",
  );
  assert.deepEqual(await chat.history(), history);
});

test("an unknown route or method is named as such, and a trailing slash is forgiven", async () => {
  assert.equal(refusal(await baton.user().get("/v1/nothing")), "404 not_found");
  assert.equal(refusal(await baton.user().get("/v1/conversations/a/turns")), "405 method_not_allowed");
  assert.equal((await baton.user().get("/v1/conversations/")).status, 200);
});

test("an allowed origin can read streams and errors, and no other can", async () => {
  for (const [origin, allowed] of [
    [SHOP, SHOP],
    [`${SHOP}.other.example`, null],
  ]) {
    const [chat, headers] = [new Chat(baton), { origin }];
    const asked = { ...headers, "access-control-request-headers": "authorization, idempotency-key" };
    const preflight = await baton.client().call("OPTIONS", `${chat.path}/turns`, { headers: asked });
    assert.equal(preflight.status, allowed ? 204 : 403);
    if (allowed) assert.match(preflight.headers.get("access-control-allow-headers"), /idempotency-key/);
    const replies = [
      preflight,
      await baton.client().get(chat.path, { headers }),
      await chat.user.get("/v1/nothing", { headers }),
      await chat.user.get(chat.path, { headers }),
      await chat.post("", {}, headers),
      (await chat.turn("Hello", {}, headers)).response,
    ];
    for (const reply of replies) assert.equal(reply.headers.get("access-control-allow-origin"), allowed);
  }
});

test("with no secret set, nobody gets in", async () => {
  await using closed = await startBaton({
    vars: { AGENT_CHAT: agent(), AUTH_SECRET: "", ADMIN_TOKEN: undefined },
  });
  assert.equal(refusal(await closed.user().turnAsJson("a", "Hello")), "401 unauthorized");
  for (const client of [closed.admin, closed.client()]) {
    assert.equal(refusal(await client.get("/v1/admin/pointers")), "401 unauthorized");
  }
});
