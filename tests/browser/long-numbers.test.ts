// Whoever approves a call sees the digits that the tool will get.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { parseJson } from "../../www/client/json.ts";
import { ADMIN_TOKEN } from "../e2e/support/index.ts";
import { button, launch, newPage, say, settles, shows } from "./support/browser.ts";
import { newUserToken, startWorker } from "./support/worker.ts";

const [{ baton, upstream, tools, stop }, browser] = await Promise.all([startWorker(), launch()]);
after(() => Promise.all([browser.close(), stop()]));

const DIGITS = ["1311768467463790321", "0.12345678901234567891"];
const ARGUMENTS = `{"order":${DIGITS[0]},"amount":${DIGITS[1]}}`;

test("the approval card shows every digit, after a reload too, and those are sent", async (t) => {
  upstream.queue([{ call: "cancel_order", arguments: ARGUMENTS }], "Cancelled.");
  const page = await newPage(t, browser);
  await page.goto(`${baton.url}/?agent=shop#token=${await newUserToken()}`);
  await say(page, "Cancel my order");
  await shows(page.locator(".approval dd"), DIGITS);
  await page.reload();
  await shows(page.locator(".approval dd"), DIGITS);
  await button(page, "Approve").click();
  await settles(page);
  assert.equal(tools.calls.at(-1).text, ARGUMENTS);
});

test("the console shows a reviewer every digit", async (t) => {
  upstream.queue([{ call: "refund", arguments: ARGUMENTS }]);
  await baton.user("cleo").turn("refunds", { agent: "shop", input: "Refund my order" });
  const page = await newPage(t, browser);
  await page.goto(`${baton.url}/console#token=${ADMIN_TOKEN}`);
  await page.getByRole("link", { name: "Reviews" }).click();
  await shows(page.getByRole("region", { name: "refund for cleo" }).locator(".arguments dd"), DIGITS);
});

test("only a number that would be rounded becomes a string", () => {
  const safe = String.raw`["a \" 12345678901234567891\\", 9007199254740991, 1.50000000000000000, 1e21, -0.0]`;
  assert.deepEqual(parseJson(safe), JSON.parse(safe));
  assert.deepEqual(parseJson("[-9007199254740993]"), ["-9007199254740993"]);
});
