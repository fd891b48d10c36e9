// The Worker that the front ends are tested against: the shipped agent, and one with a tool of each kind.
import { randomUUID } from "node:crypto";
import { demoModel } from "../../../cli/demo/model.ts";
import {
  Gate,
  LOG_SERVICE,
  mintToken,
  SHIPPED_VARS,
  startBaton,
  startToolServer,
} from "../../e2e/support/index.ts";

const anyArguments = { type: "object", additionalProperties: true };

export async function startWorker(vars = {}) {
  const tools = await startToolServer(() => ({ done: true }));
  const baton = await startBaton({
    assets: true,
    services: { LOGS: LOG_SERVICE },
    upstream: {
      respond: (request) =>
        request.tools.some(({ name }) => name === "query_logs") ? demoModel(request) : undefined,
    },
    vars: {
      ...SHIPPED_VARS,
      AGENT_SHOP: {
        label: "Shop helper",
        description: "Orders, refunds and anything else about the shop.",
        model: "any",
        starters: ["Where is my order?", "What is in my cart?"],
        tools: {
          calculator: "allow",
          read_cart: "allow",
          cancel_order: "ask",
          refund: "review",
          python: "allow",
        },
      },
      TOOL_READ_CART: { description: "The cart.", parameters: anyArguments, client: true },
      TOOL_CANCEL_ORDER: {
        description: "Cancels.",
        parameters: anyArguments,
        http: { url: `${tools.url}/cancel` },
      },
      TOOL_REFUND: {
        description: "Refunds.",
        parameters: anyArguments,
        http: { url: `${tools.url}/refund` },
      },
      TOOL_PYTHON: { hosted: { type: "code_interpreter", container: { type: "auto" } } },
      ...vars,
    },
  });
  async function stop() {
    await baton.stop();
    await tools.stop();
  }
  return { baton, upstream: baton.upstream, tools, stop };
}

export const newUserToken = () => mintToken({ sub: `user-${randomUUID()}` });

/** Queues an answer that stops halfway, and returns what lets it finish. */
export function queueHalves(upstream, first = "The first half,", second = " and the second half.") {
  const until = new Gate();
  // One message, held after the events that open it and its first delta.
  upstream.queue({ output: [{ text: [first, second] }], stall: { afterEvents: 5, until } });
  return () => until.release();
}

export const CANCEL_ORDER = { call: "cancel_order", arguments: { order: "A-1042", reason: "Ordered twice" } };
export const REFUND = { call: "refund", arguments: { order: "A-1042", amount: 59.9, currency: "EUR" } };

export const PIXEL = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);
