// What each eventful sample was made with, and is opened with. The names and the fixed port are the keys to
// its storage, so they may not change.
import { eventually, startBaton, startSimulator, startToolServer } from "../e2e/support/index.ts";
import { lines } from "../e2e/support/readings.ts";
import { objectOf } from "../e2e/support/stage.ts";
import { jsonLines } from "../e2e/support/verify.ts";

/** Owns the conversations that stay as they are until somebody writes to them. */
export const RESTING_USER = "resting-user";
/** Owns the turns that were running at the kill, which go on by themselves once the sample is opened. */
export const INTERRUPTED_USER = "interrupted-user";

export const REFUND = { call: "refund", arguments: { order: "A-17" } };

/**
 * A new address ends a conversation with `state = "pointer"`, so that agent's provider has a fixed port.
 * The other provider's port differs from run to run, which makes Baton send all that it has stored.
 */
const FIXED_PORT = 24_613;
/** Deadlines are stored, so they must lie beyond the life of the sample. */
const LIFETIME_HOURS = 800_000;
const LIFETIME_MS = LIFETIME_HOURS * 3_600_000;

function variables(toolsUrl, fixedUrl) {
  const patient = { model: "any", turn_timeout_ms: LIFETIME_MS, wait_hours: LIFETIME_HOURS };
  return {
    PROVIDER_FIXED: { base_url: fixedUrl },
    AGENT_SHOP: { ...patient, tools: { refund: "allow", look: "allow", locate: "allow" } },
    AGENT_TIDY: { ...patient, compact_at_tokens: 300 },
    AGENT_DISCREET: { ...patient, provider: "fixed", state: "pointer", resume_seconds: 1 },
    TOOL_REFUND: {
      parameters: objectOf({ order: { type: "string" } }),
      http: { url: `${toolsUrl}/refund` },
      timeout_ms: 120_000,
    },
    TOOL_LOOK: { http: { method: "GET", url: `${toolsUrl}/look` } },
    TOOL_LOCATE: { client: true },
  };
}

function refusePoison({ context }) {
  const error = { message: "Flagged.", code: "invalid_prompt" };
  return lines(context).join().includes("POISON") ? { http: { status: 400, error } } : undefined;
}

/** Starts the Worker with its providers and tools, on a sample's storage or on none. */
export async function startEventful(storage?: string) {
  // Another run of the tests may have the port for a moment. This provider takes any response's id, since
  // it has not seen those of the run that made the sample.
  const fixed = await eventually(
    () => startSimulator({ port: FIXED_PORT, defects: ["ignores-previous-response-id"] }),
    60_000,
  );
  const tools = await startToolServer(() => "done");
  const stopTools = async (error) => {
    await tools.stop();
    throw error;
  };
  const baton = await startBaton({
    storage,
    vars: variables(tools.url, fixed.url),
    upstream: { respond: refusePoison },
    otherUpstreams: [fixed],
  }).catch(stopTools);
  return { baton, tools, fixed, [Symbol.asyncDispose]: () => baton.stop().finally(() => tools.stop()) };
}

/** All that the API shows of the conversations at rest. */
export async function readResting(baton) {
  const root = `/v1/admin/users/${RESTING_USER}`;
  const list = (await baton.admin.get(`${root}/conversations`)).body;
  const shown = { list };
  for (const { id } of list.conversations) {
    const history = (await baton.admin.get(`${root}/conversations/${id}`)).body;
    const pointer = await baton.admin.get(`${root}/conversations/${id}/pointer`);
    // A conversation has no pointer until its first turn ends.
    shown[id] = { history, pointer: pointer.status === 404 ? null : pointer.body };
  }
  shown.messages = (await baton.user(RESTING_USER).get("/v1/ai-sdk/shop/use-chat/messages")).body;
  shown.export = await jsonLines(await baton.admin.fetch("GET", `${root}/export`));
  return shown;
}
