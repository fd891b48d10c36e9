// The provider simulator: a server on loopback, and a test's handle on it.
import type { IncomingMessage, ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { serveOnLoopback } from "../../cli/demo/loopback.ts";
import { completeChat } from "./chat/api.ts";
import { dialectOf } from "./dialects.ts";
import { Exchange } from "./exchange.ts";
import { Generator } from "./generator.ts";
import { Journal } from "./journal.ts";
import type { RecordedRequest } from "./request.ts";
import { ResponsesApi } from "./responses/api.ts";
import type { Answer, Responder } from "./script.ts";
import { DEFECTS, has, type Settings } from "./settings.ts";
import { ApiError, errorBody, VendorError, type Body } from "./wire.ts";

export interface Simulator {
  /** The base URL, ending in `/v1`. */
  url: string;
  settings: Settings;
  /** Every request, of any route, in order of arrival. */
  requests: RecordedRequest[];
  /** Each reply answers one request that passes the checks. */
  queue(...replies: (Answer | Responder)[]): void;
  /** Waits for the nth request, counted from 1, or for the first that matches. */
  request(
    which: number | ((request: RecordedRequest) => boolean),
    timeoutMs?: number,
  ): Promise<RecordedRequest>;
  storedResponseIds(): string[];
  expireResponses(): void;
  expireContainers(): void;
  /** Rejects if a script threw, so that an assertion inside one fails its test. */
  stop(): Promise<void>;
}

type Route = [RegExp, (exchange: Exchange, ...ids: string[]) => Promise<void>];

export async function startSimulator(options: Settings & { port?: number } = {}): Promise<Simulator> {
  const { port, ...settings } = { ...dialectOf(options).settings, ...options };
  const unknown = settings.defects?.find((defect) => !DEFECTS.includes(defect));
  if (unknown) throw new Error(`Unknown defect "${unknown}". Choose from: ${DEFECTS.join(", ")}.`);

  const generator = new Generator(settings);
  const responses = new ResponsesApi(settings, generator);
  const journal = new Journal<RecordedRequest>();
  const crashes: unknown[] = [];
  const routes: Route[] = [
    [/^POST \/responses$/, responses.create.bind(responses)],
    [/^GET \/responses\/([^/]+)$/, responses.retrieve.bind(responses)],
    [/^DELETE \/responses\/([^/]+)$/, responses.delete.bind(responses)],
    [/^POST \/responses\/([^/]+)\/cancel$/, responses.cancel.bind(responses)],
    [/^GET \/containers\/([^/]+)\/files\/([^/]+)\/content$/, responses.containerFile.bind(responses)],
    [/^POST \/chat\/completions$/, (exchange) => completeChat(exchange, settings, generator)],
  ];

  function route(exchange: Exchange, body: string): Promise<void> {
    const { request } = exchange;
    if (settings.record !== false) journal.add(request);
    request.body = parseBody(body);
    if (settings.keys && !settings.keys.includes(request.key)) {
      throw new ApiError(401, `Incorrect API key provided: ${request.key}.`, { code: "invalid_api_key" });
    }
    const line = `${request.method} ${request.path}`;
    for (const [pattern, handle] of routes) {
      const match = pattern.exec(line);
      if (match) return handle(exchange, ...match.slice(1));
    }
    throw new ApiError(404, `Invalid URL (${line})`);
  }

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const exchange = new Exchange(incoming, response);
    if (!has(settings, "no-request-id")) response.setHeader("x-request-id", exchange.request.requestId);
    const body = await text(incoming).catch(() => undefined);
    if (body === undefined) return;
    try {
      await route(exchange, body);
    } catch (error) {
      if (exchange.signal.aborted && (error as Error).name === "AbortError") return;
      const refusal = error instanceof ApiError ? error : undefined;
      if (refusal) exchange.request.refusal = refusal.message;
      else crashes.push(error);
      if (response.headersSent) return void response.destroy();
      const envelope = { error: refusal?.body ?? errorBody({ message: String(error) }) };
      const reply = error instanceof VendorError ? error.message : JSON.stringify(envelope);
      // The client may have left by now.
      await exchange.send(refusal?.status ?? 500, "application/json", [reply]).catch(() => undefined);
    }
  }

  const server = await serveOnLoopback((incoming, response) => void serve(incoming, response), port);
  return {
    url: `${server.origin}/v1`,
    settings,
    requests: journal.entries,
    queue: (...replies) => void generator.queue.push(...replies),
    request: (which, timeoutMs) =>
      typeof which === "number" ? journal.nth(which, timeoutMs) : journal.find(which, timeoutMs),
    storedResponseIds: () => [...responses.store.responses.keys()],
    expireResponses: () => responses.expireResponses(),
    expireContainers: () => responses.store.containers.clear(),
    async stop() {
      responses.expireResponses();
      await server.stop();
      if (crashes.length > 0) throw crashes.splice(0)[0];
    },
  };
}

function parseBody(body: string): Body {
  try {
    return body ? { ...(JSON.parse(body) as Body) } : {};
  } catch {
    throw new ApiError(400, "The body of the request is not valid JSON.", { code: "invalid_json" });
  }
}
