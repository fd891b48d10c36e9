// A provider for trying Baton with no API key. It serves as much of the Responses API as Baton uses.
import type { IncomingMessage, ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { serveOnLoopback } from "./loopback.ts";
import { eventsOf, respond, type ModelRequest, type ModelResponse } from "./response.ts";
import { MISSING_MODEL, newId, type Item } from "./wire.ts";

export interface DemoProvider {
  /** The base URL, ending in `/v1`. */
  url: string;
  stop(): Promise<void>;
}

interface DemoOptions {
  port?: number;
  /** The pause before each word, which makes a reply stream as a model's does. */
  paceMs?: number;
}

/** The responses that can be fetched or continued, each with the context that it answered, by id. */
type Responses = Map<string, { response: ModelResponse; context: Item[] }>;

export async function startDemo({ port = 0, paceMs = 20 }: DemoOptions = {}): Promise<DemoProvider> {
  const responses: Responses = new Map();

  async function serve(incoming: IncomingMessage, reply: ServerResponse): Promise<void> {
    reply.setHeader("x-request-id", newId("req"));
    if (incoming.method !== "POST" || incoming.url !== "/v1/responses") {
      return serveStored(responses, incoming, reply);
    }
    const request = (await json(incoming)) as ModelRequest;
    if (request.model === MISSING_MODEL) {
      return refuse(reply, 400, `The requested model '${request.model}' does not exist.`, "model_not_found");
    }
    const inherited = inheritedBy(request, responses);
    if (!inherited) {
      const message = `Previous response with id '${request.previous_response_id}' not found.`;
      return refuse(reply, 400, message, "previous_response_not_found");
    }
    const { input = [] } = request;
    const context = inherited.concat(typeof input === "string" ? { role: "user", content: input } : input);
    const response = respond(request, context);
    if (response.store || request.background) responses.set(response.id, { response, context });
    return request.stream ? sendStream(reply, response, paceMs) : sendJson(reply, 200, response);
  }

  const { origin, stop } = await serveOnLoopback((incoming, reply) => {
    // A request that cannot be read must not end `baton dev`.
    serve(incoming, reply).catch((error: unknown) => {
      if (reply.headersSent) reply.destroy();
      else refuse(reply, 400, String(error));
    });
  }, port);
  return { url: `${origin}/v1`, stop };
}

/** Returns nothing if the request goes on from a response that is not held, as after a restart. */
function inheritedBy({ previous_response_id }: ModelRequest, responses: Responses): Item[] | undefined {
  if (!previous_response_id) return [];
  const previous = responses.get(previous_response_id);
  return previous?.response.store ? [...previous.context, ...previous.response.output] : undefined;
}

/** Fetches, cancels or deletes a response. Each is whole from the start, so a cancel has nothing to stop. */
function serveStored(
  responses: Responses,
  { method, url = "" }: IncomingMessage,
  reply: ServerResponse,
): void {
  const id = /^\/v1\/responses\/(\w+)/.exec(url)?.[1] ?? "";
  const stored = responses.get(id);
  if (!stored) return refuse(reply, 404, `The demo has nothing at ${url}.`);
  // Baton polls a background response whose stream cannot be resumed.
  if (url.includes("stream=true")) return refuse(reply, 400, "This response cannot be streamed.");
  if (method !== "DELETE") return sendJson(reply, 200, stored.response);
  responses.delete(id);
  sendJson(reply, 200, { id, object: "response", deleted: true });
}

async function sendStream(reply: ServerResponse, response: ModelResponse, paceMs: number): Promise<void> {
  reply.writeHead(200, { "content-type": "text/event-stream; charset=utf-8" });
  for (const [sequence_number, event] of [...eventsOf(response)].entries()) {
    if ("delta" in event && paceMs > 0) await sleep(paceMs);
    if (reply.destroyed) return;
    reply.write(`data: ${JSON.stringify({ ...event, sequence_number })}\n\n`);
  }
  reply.end();
}

function sendJson(reply: ServerResponse, status: number, body: unknown): void {
  reply.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

function refuse(reply: ServerResponse, status: number, message: string, code?: string): void {
  sendJson(reply, status, { error: { message, type: "invalid_request_error", code } });
}
