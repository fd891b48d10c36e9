import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { exportJWK, exportSPKI, generateKeyPair, SignJWT, UnsecuredJWT } from "jose";
import { AUTH_SECRET, eventually, mintToken, startBaton, startToolServer } from "./support/index.ts";
import { assertRefused } from "./support/readings.ts";

const ISSUER = "https://issuer.example/";
const now = () => Math.floor(Date.now() / 1000);
const claimsWith = (own) => ({ sub: "auth0|1", iss: ISSUER, aud: "baton", exp: now() + 600, ...own });

async function newKey(alg, kid) {
  const { publicKey, privateKey } = await generateKeyPair(alg);
  return {
    publicKey,
    jwk: { ...(await exportJWK(publicKey)), kid, alg, use: "sig" },
    sign: (claims, header) =>
      new SignJWT(claimsWith(claims)).setProtectedHeader({ alg, kid, ...header }).sign(privateKey),
  };
}

const [rsa, ec, edwards, unlisted, stranger] = await Promise.all([
  newKey("RS256", "rsa"),
  newKey("ES256", "ec"),
  newKey("EdDSA", "edwards"),
  newKey("ES384", "unlisted"),
  newKey("RS256", "rsa"),
]);

async function startWithIssuer(vars = {}) {
  const issuer = await startToolServer(() => ({ keys: [unlisted.jwk, edwards.jwk, rsa.jwk, ec.jwk] }));
  const auth = {
    AUTH_SECRET: undefined,
    AUTH_JWKS_URL: issuer.url,
    AUTH_ISSUER: ISSUER,
    AUTH_AUDIENCE: "baton",
  };
  const baton = await startBaton({ vars: { ...auth, AGENT_CHAT: { model: "any" }, ...vars } });
  after(() => Promise.all([baton.stop(), issuer.stop()]));
  return { baton, issuer, present: (token, headers) => baton.client(token).get("/v1/agents", { headers }) };
}

const [plain, rotating, access] = await Promise.all([
  startWithIssuer(),
  startWithIssuer(),
  startWithIssuer({
    AUTH_SECRET,
    AUTH_HEADER: "Cf-Access-Jwt-Assertion",
    AUTH_ALGORITHMS: "RS256",
    ALLOWED_ORIGINS: ["https://shop.example"],
  }),
]);

describe("tokens checked by JWKS", { concurrency: true }, () => {
  test("are accepted with RS256 and ES256, in the shapes that issuers use, on one fetch of the keys", async () => {
    const tokens = [
      rsa.sign({ aud: ["baton", "https://issuer.example/userinfo"] }),
      rsa.sign({ aud: undefined, azp: "baton", nbf: now() - 10 }),
      rsa.sign({ iss: "https://issuer.example" }),
      ...Array.from({ length: 10 }, () => ec.sign({ role: "authenticated" })),
    ];
    const { present, issuer } = plain;
    const results = await Promise.all(tokens.map((token) => present(token)));
    assert.deepEqual(
      results.map(({ status }) => status),
      tokens.map(() => 200),
    );
    assert.equal(issuer.calls.length, 1);
  });

  test("are accepted with EdDSA, unless AUTH_ALGORITHMS leaves it out", async () => {
    assert.equal((await plain.present(edwards.sign())).status, 200);
    assert.equal((await access.present(edwards.sign())).status, 401);
    assert.equal((await plain.present(edwards.sign({}, { kid: "rsa" }))).status, 401);
  });

  test("may name the app in `client_id`, as Cognito's do, if they name it nowhere else", async () => {
    const statusOf = async (claims) => (await plain.present(rsa.sign(claims))).status;
    assert.equal(await statusOf({ aud: undefined, client_id: "baton" }), 200);
    assert.equal(await statusOf({ aud: undefined, client_id: "other" }), 401);
    assert.equal(await statusOf({ aud: "other", client_id: "baton" }), 401);
  });

  test("name the same user whichever key signed them, and the operator finds that user", async () => {
    const { baton } = plain;
    await baton.client(rsa.sign()).turn("mine", "Hello");
    assert.equal((await baton.client(ec.sign()).history("mine")).status, 200);
    assert.equal((await baton.admin.get("/v1/admin/users/auth0%7C1/conversations/mine")).status, 200);
    assertRefused(await baton.client(ec.sign({ sub: "auth0|2" })).history("mine"), 404, "not_found");
  });

  for (const [what, token, reason] of [
    ["another issuer", () => rsa.sign({ iss: "https://issuer.example.org/" }), /`iss`/],
    ["another audience", () => rsa.sign({ aud: "other", azp: "baton" }), /`aud`/],
    ["no audience", () => rsa.sign({ aud: undefined }), /`aud`/],
    ["an expiry that has passed", () => rsa.sign({ exp: now() - 1 }), /expired/],
    ["no expiry", () => ec.sign({ exp: undefined }), /`exp`/],
    ["a start in the future", () => ec.sign({ nbf: now() + 600 }), /not valid yet/],
    ["no subject", () => ec.sign({ sub: undefined }), /`sub`/],
    ["a visitor's subject", () => ec.sign({ sub: "visitor:1" }), /visitor/],
    ["a stranger's signature", () => stranger.sign(), /signature/],
    ["the id of a key of another kind", () => rsa.sign({}, { kid: "ec" }), /signature/],
    ["an algorithm that is not listed", () => unlisted.sign(), /algorithm|supported/],
    ["no signature", () => new UnsecuredJWT(claimsWith()).encode(), /supported/],
    [
      "the public key as a shared secret",
      async () => mintToken(claimsWith(), await exportSPKI(rsa.publicKey)),
      /algorithm/,
    ],
  ]) {
    test(`are refused with ${what}`, async () => {
      const result = await plain.present(token());
      assertRefused(result, 401, "unauthorized");
      assert.match(result.body.error.message, reason);
    });
  }

  test("are a 503 until the issuer answers, then follow a rotation without flooding it", async () => {
    const { issuer, present } = rotating;
    issuer.handler = () => new Response("Down", { status: 500 });
    assertRefused(await present(rsa.sign()), 503, "unavailable");
    issuer.handler = () => ({ keys: [rsa.jwk] });
    await eventually(async () => assert.equal((await present(rsa.sign())).status, 200), 30_000);

    const began = issuer.calls[0].receivedAt;
    const next = await newKey("ES256", "next");
    issuer.handler = () => ({ keys: [next.jwk] });
    await Promise.all(
      Array.from({ length: 20 }, (_, kid) => present(ec.sign({}, { kid: `made-up-${kid}` }))),
    );
    await eventually(async () => assert.equal((await present(next.sign())).status, 200), 30_000);
    assertRefused(await present(rsa.sign()), 401, "unauthorized");
    assert.ok(issuer.calls.length <= 2 + (Date.now() - began) / 5000, `${issuer.calls.length} fetches`);
  });

  test("may come in AUTH_HEADER, and then only from an allowed origin", async () => {
    const header = { "cf-access-jwt-assertion": await rsa.sign() };
    const from = (origin) => access.present(undefined, { ...header, origin });
    assert.equal((await access.present(undefined, header)).status, 200);
    assert.equal((await from(access.baton.url)).status, 200);
    const { status, headers } = await from("https://shop.example");
    assert.deepEqual([status, headers.get("access-control-allow-credentials")], [200, "true"]);
    for (const origin of ["https://shop.example.org", "null"])
      assertRefused(await from(origin), 403, "origin_not_allowed");
  });

  test("keep to AUTH_ALGORITHMS, and work beside the operator's own tokens", async () => {
    assertRefused(await access.present(ec.sign()), 401, "unauthorized");
    assert.equal((await access.present(mintToken({ sub: "own" }))).status, 200);
  });
});
