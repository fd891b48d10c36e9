// What people are shown when the model makes a call that it has made before.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { ADMIN_TOKEN, Gate } from "../e2e/support/index.ts";
import { answers, button, launch, newPage, say, settles, shows } from "./support/browser.ts";
import { inspect } from "./support/looks.ts";
import { CANCEL_ORDER, newUserToken, REFUND, startWorker } from "./support/worker.ts";

const [{ baton, upstream, tools, stop }, browser] = await Promise.all([startWorker(), launch()]);
after(() => Promise.all([browser.close(), stop()]));

/** A date and time as the pages' locale, en-GB, writes them. */
const WHEN = String.raw`\d{1,2} \w+ \d{4}, \d\d:\d\d`;
const RAN = new RegExp(`^This same call already ranIt ran on ${WHEN}\\. Approving runs it again\\.$`);
const MAY_HAVE_RUN = new RegExp(
  `^This same call may have run alreadyIt was sent on ${WHEN}, and no reply came`,
);

const warning = (page) => page.locator(".approval .callout");

/** Opens a new user's chat, and approves its first call, about which there is nothing to warn. */
async function approveCancellation(t) {
  const page = await newPage(t, browser);
  await page.goto(`${baton.url}/?agent=shop#token=${await newUserToken()}`);
  await say(page, "Cancel my order");
  await settles(page, "waiting");
  await shows(warning(page), []);
  await button(page, "Approve").click();
  return page;
}

test("a regenerated call shows as done earlier, and asking again warns the user", async (t) => {
  const callsBefore = tools.calls.length;
  upstream.queue([CANCEL_ORDER], "Cancelled.");
  const page = await approveCancellation(t);
  await settles(page);

  upstream.queue([CANCEL_ORDER], "It is cancelled already.");
  await button(page, "Regenerate").click();
  await answers(page, ["It is cancelled already."]);
  await settles(page);
  await shows(page.locator(".tool-status:not(.unseen)"), ["Done earlier, not run again"]);

  upstream.queue([CANCEL_ORDER]);
  await say(page, "Cancel it once more");
  assert.match(await warning(page).textContent(), RAN);
  await page.reload();
  assert.match(await warning(page).textContent(), RAN);
  await shows(page.locator(".tool-status:not(.unseen)"), ["Done earlier, not run again"]);
  await inspect(page, "chat-ran-before");
  assert.equal(tools.calls.length, callsBefore + 1);
});

test("a call that had no reply is said to have perhaps run", async (t) => {
  const [held, { handler }] = [new Gate(), tools];
  tools.handler = () => held.pass();
  t.after(() => (tools.handler = handler));
  upstream.queue([CANCEL_ORDER]);
  const page = await approveCancellation(t);
  await held.reached;
  await button(page, "Stop").click();
  await settles(page, "cancelled");

  upstream.queue([CANCEL_ORDER], "Please check your order.");
  await button(page, "Regenerate").click();
  await settles(page);
  await shows(page.locator(".tool-status"), ["May have run earlier, not run again"]);

  upstream.queue([CANCEL_ORDER]);
  await say(page, "Cancel it once more");
  assert.match(await warning(page).textContent(), MAY_HAVE_RUN);
});

test("the console warns a reviewer of a refund that already ran", async (t) => {
  const user = baton.user("cleo");
  upstream.queue([REFUND], "Refunded.", [REFUND]);
  const { last } = await user.turn("refunds", { agent: "shop", input: "Refund my order" });
  await baton.admin.post(`/v1/admin/users/cleo/conversations/refunds/turns/${last.turn_id}/answers`, {
    answers: [{ call_id: last.calls[0].call_id, approved: true }],
  });
  await user.turn("refunds", "Refund it once more");

  const page = await newPage(t, browser);
  await page.goto(`${baton.url}/console#token=${ADMIN_TOKEN}`);
  await page.getByRole("link", { name: "Reviews" }).click();
  const review = page.getByRole("region", { name: "refund for cleo" });
  assert.match(await review.locator(".callout").textContent(), RAN);
  await inspect(page, "console-ran-before");
});
