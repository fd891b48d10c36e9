// The requests that a stock `useChat` makes, for tests that need no browser.
import assert from "node:assert/strict";
import type { Client } from "./client.ts";
import type { Json } from "./event-stream.ts";

export function userMessage(id: string, text: string): Json {
  return { id, role: "user", parts: [{ type: "text", text }] };
}

/** Resolves when the headers arrive, and leaves the stream unread. The body needs `id` and `messages`. */
export function postMessages(user: Client, agent: string, body: Json): Promise<Response> {
  return user.fetch("POST", `/v1/ai-sdk/${agent}`, { body: { trigger: "submit-message", ...body } });
}

/** Reads a UI message stream to its end. */
export async function partsOf(reply: Response | Promise<Response>): Promise<Json[]> {
  const response = await reply;
  const text = await response.text();
  assert.equal(response.status, 200, text);
  return [...text.matchAll(/^data: ?(\{.*)$/gm)].map(([, json]) => JSON.parse(json));
}
