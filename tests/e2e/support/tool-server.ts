// A REST API on loopback for `http` tools and webhooks to call.
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import { serveOnLoopback } from "../../../cli/demo/loopback.ts";
import { Journal } from "../../upstream/journal.ts";
import type { Json } from "./event-stream.ts";

export interface ToolCall {
  method: string;
  /** The path and query as they were sent. */
  target: string;
  path: string;
  query: Record<string, string>;
  headers: IncomingHttpHeaders;
  text: string;
  /** The body, if it was sent as JSON. */
  body: Json;
  receivedAt: number;
  abortedAt?: number;
  closed: Promise<void>;
}

/** Returns a `Response`, a string, or any other value to send as JSON. */
export type ToolHandler = (call: ToolCall) => unknown;

export interface ToolServer {
  url: string;
  calls: ToolCall[];
  /** Waits for the nth call, counted from 1. */
  call(position: number, timeoutMs?: number): Promise<ToolCall>;
  /** May be replaced at any time. */
  handler: ToolHandler;
  /** Rejects if the handler threw. */
  stop(): Promise<void>;
}

export async function startToolServer(handler: ToolHandler = () => ({ ok: true })): Promise<ToolServer> {
  const journal = new Journal<ToolCall>();
  const crashes: unknown[] = [];

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await text(incoming).catch(() => undefined);
    if (body === undefined) return;
    const { method = "GET", url: target = "/", headers } = incoming;
    const url = new URL(target, "http://127.0.0.1");
    const call: ToolCall = {
      method,
      target,
      path: url.pathname,
      query: Object.fromEntries(url.searchParams),
      headers,
      text: body,
      body: body && headers["content-type"]?.includes("json") ? JSON.parse(body) : undefined,
      receivedAt: Date.now(),
      closed: new Promise((resolve) => {
        response.on("close", () => {
          if (!response.writableEnded) call.abortedAt = Date.now();
          resolve();
        });
      }),
    };
    journal.add(call);
    const reply = toResponse(await tools.handler(call));
    response.writeHead(reply.status, Object.fromEntries(reply.headers));
    for await (const chunk of reply.body ?? []) {
      if (response.destroyed) return;
      await new Promise((written) => response.write(chunk, written));
      // Once the other side has left, a write can fail at once, and the event that says so must get its turn.
      await setImmediate();
    }
    response.end();
  }

  const server = await serveOnLoopback((incoming, response) => {
    serve(incoming, response).catch((error: unknown) => {
      crashes.push(error);
      response.destroy();
    });
  });
  const tools: ToolServer = {
    url: server.origin,
    calls: journal.entries,
    call: (position, timeoutMs) => journal.nth(position, timeoutMs),
    handler,
    async stop() {
      await server.stop();
      if (crashes.length > 0) throw crashes.splice(0)[0];
    },
  };
  return tools;
}

function toResponse(value: unknown): Response {
  if (value instanceof Response) return value;
  return typeof value === "string" ? new Response(value) : Response.json(value ?? null);
}
