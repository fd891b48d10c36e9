// What each plain sample was made with. The constants are the keys to its storage, so they may not change.
import { setTimeout as sleep } from "node:timers/promises";
import { startBaton } from "../e2e/support/index.ts";
import { jsonLines } from "../e2e/support/verify.ts";

export const SUBJECT = "sample-user";
export const PICTURE =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVQI12NgAAAAAgAB4iG8MwAAAABJRU5ErkJggg==";
export const VARS = {
  AGENT_SAMPLE: {
    model: "any",
    tools: { calculator: "allow", current_time: "ask" },
    budget: { user_daily_tokens: 1_000_000 },
    wait_hours: 800_000,
  },
};

export const ADMIN_PATH = `/v1/admin/users/${SUBJECT}`;

/** All that the API shows of the sample. */
export async function readAll(baton) {
  const paths = [
    `${ADMIN_PATH}/conversations`,
    `${ADMIN_PATH}/conversations/talk`,
    `${ADMIN_PATH}/conversations/talk/pointer`,
    `${ADMIN_PATH}/conversations/waiting`,
    "/v1/admin/reviews",
    "/v1/admin/usage?from=2027-01-01",
  ];
  const replies = await Promise.all(paths.map(async (path) => [path, (await baton.admin.get(path)).body]));
  const exported = await jsonLines(await baton.admin.fetch("GET", `${ADMIN_PATH}/export`));
  return { ...Object.fromEntries(replies), export: exported };
}

/** The format that the built Worker writes. */
export async function currentFormat() {
  await using baton = await startBaton({ vars: VARS });
  const { body } = await baton.admin.call("PUT", `${ADMIN_PATH}/conversations/a/settings`, { body: {} });
  return body.format;
}

/** Gives the copies in KV and the ledgers time to catch up, so that a sample owes no work to its reader. */
export function copiesCatchUp() {
  return sleep(50_000);
}
