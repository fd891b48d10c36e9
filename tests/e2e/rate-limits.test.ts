import assert from "node:assert/strict";
import { after, test } from "node:test";
import { startBaton } from "./support/index.ts";
import { assertRefused } from "./support/readings.ts";

const LIMIT = 3;
const baton = await startBaton({
  rateLimits: { USER_RATE_LIMIT: LIMIT, ADDRESS_RATE_LIMIT: LIMIT },
  vars: { AGENT_OPEN: { model: "any", visitors: true } },
});
after(() => baton.stop());

// These addresses are only a header's text, which Cloudflare would set.
const from = (address) => ({ headers: { "cf-connecting-ip": address } });
let conversations = 0;
const turn = (client, address) => client.turnAsJson(`c${conversations++}`, "Hello", from(address));
const newVisitor = async (address) =>
  baton.client((await baton.client().post("/v1/visitors", undefined, from(address))).body.token);

/** The limiter's minute may turn over once on the way, which lets in as many again. */
async function assertLimited(attempt) {
  let [admitted, result] = [0, await attempt(0)];
  while (result.status === 200 && admitted <= 2 * LIMIT) result = await attempt(++admitted);
  assertRefused(result, 429, "rate_limited");
  assert.equal(result.headers.get("retry-after"), "60");
  assert.ok(admitted >= LIMIT && admitted <= 2 * LIMIT, `${admitted} were admitted`);
  return admitted;
}

test("a user is limited wherever they call from, can still read, and does not limit others", async () => {
  const user = baton.user("busy");
  const admitted = await assertLimited((count) => turn(user, `192.0.2.${count}`));
  assert.equal(baton.upstream.requests.length, admitted);
  assert.equal((await user.get("/v1/conversations")).body.conversations.length, admitted);
  assert.equal((await turn(baton.user("calm"), "192.0.2.1")).status, 200);
});

test("useChat is limited in the same way", async () => {
  const messages = [{ id: "m", role: "user", parts: [{ type: "text", text: "Hello" }] }];
  await assertLimited((count) => baton.user("sdk").post("/v1/ai-sdk/open", { id: `c${count}`, messages }));
});

test("visitors are limited by address, however many tokens they hold", async () => {
  await assertLimited(async (count) => turn(await newVisitor(`198.51.100.${count}`), "203.0.113.1"));
  assert.equal((await turn(await newVisitor("203.0.113.2"), "203.0.113.2")).status, 200);
});

test("visitor tokens are limited too, and an IPv6 subscriber counts as one address", async () => {
  await assertLimited((count) =>
    baton.client().post("/v1/visitors", undefined, from(`2001:db8:0:1::${count + 1}`)),
  );
  assert.equal((await baton.client().post("/v1/visitors", undefined, from("2001:db8:0:2::1"))).status, 200);
});

test("every other route that a visitor can reach is limited at about ten times that, and reading never blocks Stop", async () => {
  const routes = [
    ["GET", "/health"],
    ["GET", "/v1/agents"],
    ["GET", "/v1/conversations"],
    ["GET", "/v1/conversations/c"],
    ["PATCH", "/v1/conversations/c"],
    ["DELETE", "/v1/conversations/c"],
    ["GET", "/v1/conversations/c/files/f"],
    ["GET", "/v1/ai-sdk/open/c/messages"],
    ["GET", "/v1/conversations/c/turns/t/events"],
    ["POST", "/v1/conversations/c/turns/t/cancel"],
    ["GET", "/v1/ai-sdk/open/c/stream"],
    ["POST", "/v1/ai-sdk/open/c/stop"],
  ];
  for (const [index, [method, path]] of routes.entries()) {
    const address = `198.18.0.${index}`;
    const visitor = await newVisitor(address);
    let admitted = 0;
    for (let count = 0; count < 25 * LIMIT; count++) {
      admitted += (await visitor.call(method, path, from(address))).status === 429 ? 0 : 1;
    }
    assert.ok(admitted >= 7 * LIMIT && admitted <= 20 * LIMIT, `${path} admitted ${admitted}`);
    assert.equal((await turn(visitor, address)).status, 200);
    if (index < 8)
      assert.equal((await visitor.post("/v1/ai-sdk/open/c/stop", {}, from(address))).status, 204);
  }
});
