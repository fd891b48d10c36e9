import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { decodeJwt, decodeProtectedHeader, SignJWT } from "jose";
import { ADMIN_TOKEN, AUTH_SECRET, mintToken, startBaton } from "./support/index.ts";
import { assertRefused } from "./support/readings.ts";
import { shared, startStage } from "./support/stage.ts";

const stage = await shared(
  startStage((url) => ({
    vars: {
      ALLOWED_ORIGINS: ["https://Shop.example/"],
      AGENT_OPEN: { visitors: true, tools: { note: "allow" } },
      AGENT_MEMBERS: { tools: { note: "ask" } },
      AGENT_STAFF: { require: { "org.groups": "staff", verified: true }, tools: { note: "ask" } },
      AGENT_SCOPED: { require: { scp: "Chat.Use", scope: ["a", "b"], team: "red" } },
      AGENT_OFF: { enabled: false },
      TOOL_NOTE: { http: { url } },
    },
  })),
);
const { baton } = stage;

const STAFF = { org: { groups: ["all", "staff"] }, verified: true };
const visitorToken = async (old) => (await baton.client(old).post("/v1/visitors")).body.token;
const agentsOf = async (client) => (await client.get("/v1/agents")).body.agents.map(({ name }) => name);

describe("a visitor", { concurrency: true }, () => {
  test("reaches only agents that admit visitors, which have a budget by default", async () => {
    const visitor = baton.client(visitorToken());
    assert.deepEqual(await agentsOf(visitor), ["open"]);
    assert.equal((await visitor.turn("a", "Hello")).last.status, "completed");
    assertRefused(await visitor.turnAsJson("b", { agent: "members", input: "Hello" }), 403, "forbidden");
    const messages = [{ id: "m", role: "user", parts: [{ type: "text", text: "Hello" }] }];
    assertRefused(await visitor.post("/v1/ai-sdk/members", { id: "c", messages }), 403, "forbidden");
    const { agents } = (await baton.admin.get("/v1/admin/config")).body;
    assert.deepEqual(agents.open.budget, {
      user_daily_tokens: 200_000,
      daily_tokens: 5_000_000,
      visitor_daily_tokens: 4_000_000,
      user_storage_mb: 1000,
      visitor_storage_mb: 25,
    });
  });

  test("keeps their conversations when the token is renewed, and a new visitor has none", async () => {
    const token = await visitorToken();
    await baton.client(token).turn("a", "Hello");
    assert.equal((await baton.client(visitorToken(token)).history("a")).status, 200);
    assertRefused(await baton.client(visitorToken()).history("a"), 404, "not_found");
    assert.equal(Math.round((decodeJwt(token).exp * 1000 - Date.now()) / 86_400_000), 30);
  });

  test("can never be taken for a signed-in user, or the reverse", async () => {
    const token = await visitorToken();
    const { sub, exp } = decodeJwt(token);
    const chat = stage.chat("open").queue([{ call: "note" }], "Noted.");
    chat.user = baton.client(token);
    await chat.turn();
    assert.equal(chat.calls[0].headers["baton-user"], sub);
    assert.match(sub, /^visitor:/);

    const underVisitorKeyId = new SignJWT({ sub, exp }).setProtectedHeader(decodeProtectedHeader(token));
    for (const forged of [mintToken({ sub }), underVisitorKeyId.sign(Buffer.from(AUTH_SECRET))]) {
      assertRefused(await baton.client(forged).history(chat.id), 401, "unauthorized");
    }
    assertRefused(await baton.user().post("/v1/visitors"), 403, "forbidden");
  });
});

describe("a signed-in user", { concurrency: true }, () => {
  test("holds each scope that `scope` or `scp` lists, but no other claim is split", async () => {
    const claims = { scp: "Profile.Read Chat.Use", scope: "openid b", team: "red" };
    const admits = async (changed) =>
      (await agentsOf(baton.user("a", { ...claims, ...changed }))).includes("scoped");
    assert.deepEqual(
      await Promise.all([{}, { scp: ["Chat.Use"] }, { scp: "Chat.User" }, { team: "not red" }].map(admits)),
      [true, true, false, false],
    );
  });

  test("needs every claim that the agent requires", async () => {
    assert.deepEqual(await agentsOf(baton.user("a", STAFF)), ["members", "open", "staff"]);
    for (const claims of [{}, { ...STAFF, verified: "true" }, { ...STAFF, org: { groups: ["staffing"] } }]) {
      const chat = stage.chat("staff", claims);
      assertRefused(await chat.post(), 403, "forbidden");
      assert.deepEqual([await agentsOf(chat.user), chat.requests], [["members", "open"], []]);
    }
  });

  test("who loses the claim can neither go on nor approve", async () => {
    const chat = stage.chat("staff", STAFF).queue([{ call: "note" }]);
    const [{ call_id }] = (await chat.turn()).last.calls;
    chat.user = baton.user(chat.sub);
    assertRefused(await chat.postAnswer({ call_id, approved: true }), 403, "forbidden");
    assertRefused(await chat.post({ agent: undefined }), 403, "forbidden");
    assert.deepEqual(chat.calls, []);
  });

  test("is another user under another issuer", async () => {
    const chat = stage.chat("members", { iss: "https://a.example" });
    await chat.turn();
    assertRefused(
      await baton.user(chat.sub, { iss: "https://b.example" }).history(chat.id),
      404,
      "not_found",
    );
    assert.equal((await baton.admin.get(`${chat.adminPath}?issuer=https://a.example`)).status, 200);
  });

  test("cannot use an agent that is switched off", async () => {
    assertRefused(await stage.chat("off").post(), 503, "agent_disabled");
  });

  test("can call from the pages of allowed origins alone", async () => {
    const allowed = async (origin, method) => {
      const { headers } = await baton.user().call(method, "/v1/conversations/none", { headers: { origin } });
      return headers.get("access-control-allow-origin");
    };
    for (const method of ["OPTIONS", "GET"]) {
      assert.equal(await allowed("https://shop.example", method), "https://shop.example");
      assert.equal(await allowed("http://shop.example", method), null);
    }
  });
});

test("switching an agent off stops its waiting turns, and leaves history readable", async () => {
  const chat = stage.chat("members").queue([{ call: "note" }]);
  const [{ call_id }] = (await chat.turn()).last.calls;
  await baton.restart({ AGENT_MEMBERS: { tools: { note: "ask" }, enabled: false } });
  assertRefused(await chat.postAnswer({ call_id, approved: true }), 503, "agent_disabled");
  assert.deepEqual([(await chat.reloaded()).status, chat.calls], ["waiting", []]);
});

test("with no secret, or a weak one, nobody gets in", async () => {
  await using closed = await startBaton({
    vars: { AUTH_SECRET: undefined, ADMIN_TOKEN: undefined, AGENT_CHAT: { model: "any" } },
  });
  assertRefused(await closed.user().turnAsJson("a", "Hello"), 401, "unauthorized");
  assertRefused(await closed.client().post("/v1/visitors"), 403, "forbidden");
  for (const token of [ADMIN_TOKEN, "undefined", " "]) {
    assertRefused(await closed.client(token).get("/v1/admin/config"), 401, "unauthorized");
  }

  const [short, placeholder] = ["k3Jx9QvT7mZp", "Please-Change-Me-before-you-deploy-0123456789"];
  await closed.restart({ AUTH_SECRET: short, ADMIN_TOKEN: placeholder });
  const { problems } = (await closed.client().get("/health")).body;
  assert.match(problems.join("\n"), /^AUTH_SECRET: .*32 characters.*\nADMIN_TOKEN: .*placeholder/);
  const user = closed.client(mintToken({ sub: "a" }, short));
  assertRefused(await user.turnAsJson("a", "Hello"), 500, "invalid_configuration");
  assertRefused(await closed.client(placeholder).get("/v1/admin/config"), 401, "unauthorized");
  assert.deepEqual(closed.upstream.requests, []);
});
