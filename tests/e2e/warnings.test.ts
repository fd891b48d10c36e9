// A likely mistake is reported, but the Worker goes on serving its users.
import assert from "node:assert/strict";
import { test } from "node:test";
import { startBaton } from "./support/index.ts";
import { objectOf, shared } from "./support/stage.ts";

const url = "http://127.0.0.1:1";
const parameters = objectOf({ id: { type: "string" } });
const LITERAL = /stay literal/;

const SUSPECTS = {
  AGENT_LONG: [{ instructions: "é".repeat(2600) }, /5 KB/],
  ALLOWED_ORIGIN: ["https://shop.example", /mean ALLOWED_ORIGINS\?/],
  auth_issuer: ["shop", /mean AUTH_ISSUER\?/],
  AGNET_X: [{ model: "any" }, /mean AGENT_X\?/],
  TOOLS_FIND: ['{"client":true}', /mean TOOL_FIND\?/],
  TOOL_getOrder: [{ client: true }, /as `getorder`/],
  AGENT_CAMEL: [{ tools: { getOrder: "allow" } }, /tools\.getOrder: .*as `getorder`/],
  AGENT_CLAIM: [{ instructions: "Help {claim.name}." }, /instructions: \{claim\.name\} would stay literal/],
  AGENT_DOUBLED: [{ instructions: "Help {{ user }}." }, LITERAL],
  AGENT_PARAMS: [{ params: { metadata: { who: "{user}" } } }, /params\.metadata\.who: /],
  TOOL_DESCRIBED: [{ client: true, description: "Orders of {claims.shop}" }, LITERAL],
  TOOL_HOSTED: [{ hosted: { type: "mcp", server_url: url, headers: { who: "{user}" } } }, LITERAL],
  TOOL_PREFIXED: [{ http: { url, headers: { key: { secret: "ADMIN_TOKEN", prefix: "{user}:" } } } }, LITERAL],
  TOOL_KEYED: [{ http: { url, body: { "{user}": true } } }, LITERAL],
  TOOL_COLON: [{ parameters, http: { url: `${url}/orders/:id` } }, LITERAL],
  AGENT_DOLLAR: [{ instructions: "Help ${user}." }, LITERAL],
  TOOL_DOLLAR: [{ parameters, http: { url, query: { id: "${id}" } } }, LITERAL],
  TOOL_FORM: [
    { http: { url, headers: { "Content-Type": "application/x-www-form-urlencoded" } } },
    /sent as JSON/,
  ],
  OPENAI_KEY: ["sk-other", /mean OPENAI_API_KEY\?/],
  OPENAI_API_BASE: [url, /mean OPENAI_BASE_URL\?/],
  PROVIDER_ACCOUNT: [{ base_url: `${url}/{account_id}/v1` }, /base_url: .*stay literal/],
};

const INNOCENTS = {
  OPENAI_MODEL: "any",
  AGENT_CHAT: { instructions: 'Help {user} on {date}. Answer as {"a": {"b": 1}}, or fill in {name}.' },
  TOOL_FIND_ORDER: {
    parameters,
    http: { url: `${url}/{user}/orders/{id}:cancel`, body: { prefix: "{id}" } },
  },
  AGENT_PRICES: { instructions: "Charge $5 to {user}, or $ {claims.price}. A shell writes ${HOME}." },
  TOOL_PATCH: { http: { url, headers: { "content-type": "application/merge-patch+json" } } },
  PROVIDER_SECOND: { base_url: "http://[::1]:1/v1", key: "OPENAI_API_KEY2" },
  OPENAI_API_KEY2: "sk-second",
  OAUTH_SECRET: "for an inline tool",
  POOL_SIZE: "4",
};

const suspects = Object.fromEntries(Object.entries(SUSPECTS).map(([name, [value]]) => [name, value]));
const baton = await shared(startBaton({ vars: { ...INNOCENTS, ...suspects } }));
const health = await baton.client().get("/health");
const { warnings = [] } = health.body;

for (const [name, [, expected]] of Object.entries(SUSPECTS)) {
  test(`/health warns of ${name}`, () => {
    assert.match(warnings.find((warning) => warning.startsWith(`${name}: `)) ?? "", expected);
  });
}

test("it warns of nothing else, and users are served", async () => {
  assert.equal(warnings.length, Object.keys(SUSPECTS).length, warnings.join("\n"));
  assert.deepEqual([health.status, health.body.ok], [200, true]);
  assert.equal((await baton.user().turn("a", { agent: "chat", input: "Hello" })).last.status, "completed");
});
