// The routes of the Responses API.
import { checkDialect } from "../dialects.ts";
import type { Exchange } from "../exchange.ts";
import type { Generator } from "../generator.ts";
import { play } from "../playback.ts";
import type { RecordedRequest } from "../request.ts";
import { has, type Settings } from "../settings.ts";
import { ApiError, newId, type Fields, type Item } from "../wire.ts";
import { BackgroundRun } from "./background.ts";
import { checkItems } from "./checks.ts";
import { openingSnapshot, responseSteps } from "./events.ts";
import { Store, type StoredResponse } from "./store.ts";

export class ResponsesApi {
  readonly store = new Store();
  #settings: Settings;
  #generator: Generator;

  constructor(settings: Settings, generator: Generator) {
    this.#settings = settings;
    this.#generator = generator;
  }

  async create(exchange: Exchange): Promise<void> {
    const { request } = exchange;
    const { body, key } = request;
    checkDialect(this.#settings, "responses", body);
    this.#resolveContext(request);
    const generation = await this.#generator.generate(request, {
      api: "responses",
      tools: body.tools ?? [],
      schema: body.text?.format?.schema,
      maxOutputTokens: body.max_output_tokens ?? undefined,
    });
    const { reply } = generation;
    if (await exchange.sendVerbatim(reply)) return;

    const { context } = request;
    const id = (request.responseId = newId("resp"));
    const chainable = body.store !== false && !this.#settings.zeroRetention;
    const opening = openingSnapshot(id, body, chainable);
    const scope = { store: this.store, key, context, uncitedFiles: [] };
    const { steps, final } = responseSteps(opening, generation, scope, this.#settings);
    const stored: StoredResponse = { key, chainable, context, snapshot: opening };
    this.store.noteOrigins(id, final.output);
    if (chainable || body.background) this.store.responses.set(id, stored);

    const generate = (signal: AbortSignal) => track(play(steps, reply, signal), stored, final);
    const streamed = body.stream === true && !reply.json;
    if (body.background) {
      stored.run = new BackgroundRun(generate, body.stream === true);
      if (!streamed) return exchange.json(opening, reply);
      return exchange.stream(frames(stored.run.follow(-1, exchange.signal)), reply);
    }
    if (streamed) return exchange.stream(frames(generate(exchange.signal)), reply);
    await Array.fromAsync(generate(exchange.signal));
    return exchange.json(final, reply);
  }

  retrieve(exchange: Exchange, id: string): Promise<void> {
    const { key, query } = exchange.request;
    const { snapshot, run } = this.store.get(key, id);
    if (query.get("stream") !== "true") return exchange.json(snapshot);
    if (!run?.streamed || this.#settings.refuseResume) {
      throw new ApiError(400, "This response cannot be streamed.", { param: "stream" });
    }
    const after = this.#settings.resumeFromStart ? -1 : Number(query.get("starting_after") ?? -1);
    return exchange.stream(frames(run.follow(after, exchange.signal)));
  }

  cancel(exchange: Exchange, id: string): Promise<void> {
    const stored = this.store.get(exchange.request.key, id);
    if (!stored.run) throw new ApiError(400, "Only background responses can be cancelled.");
    stored.run.cancel();
    markCancelled(stored);
    return exchange.json(stored.snapshot);
  }

  delete(exchange: Exchange, id: string): Promise<void> {
    if (this.#settings.refuseDeletes) throw new ApiError(503, "Try again later.", { type: "server_error" });
    this.store.get(exchange.request.key, id).run?.cancel();
    this.store.responses.delete(id);
    return exchange.json({ id, object: "response", deleted: true });
  }

  containerFile(exchange: Exchange, containerId: string, fileId: string): Promise<void> {
    const container = this.store.containers.get(containerId);
    if (container?.key !== exchange.request.key) throw new ApiError(404, "Container is expired.");
    const content = container.files.get(fileId);
    if (content === undefined) throw new ApiError(404, `File with id '${fileId}' not found.`);
    return exchange.send(200, "application/octet-stream", [content]);
  }

  expireResponses(): void {
    for (const { run } of this.store.responses.values()) run?.cancel();
    this.store.responses.clear();
  }

  #resolveContext(request: RecordedRequest): void {
    const { body, key } = request;
    if ((body.max_output_tokens ?? Infinity) < 16) {
      const details = { param: "max_output_tokens", code: "integer_below_min_value" };
      throw new ApiError(400, "Invalid 'max_output_tokens': expected a value >= 16.", details);
    }
    const input =
      typeof body.input === "string" ? [{ role: "user", content: body.input }] : (body.input ?? []);
    if (input.length === 0 && !body.previous_response_id) {
      const details = { param: "input", code: "missing_required_parameter" };
      throw new ApiError(400, "Missing required parameter: 'input'.", details);
    }
    request.context = [...this.#inherited(request), ...input];
    checkItems(this.store, key, input, request.context);
  }

  #inherited({ body, key }: RecordedRequest): Item[] {
    const id = body.previous_response_id;
    if (!id || has(this.#settings, "ignores-previous-response-id")) return [];
    if (has(this.#settings, "rejects-previous-response-id")) {
      throw new ApiError(400, "This server does not support 'previous_response_id'.");
    }
    return this.store.chain(key, id);
  }
}

function markCancelled(stored: StoredResponse): void {
  if (["queued", "in_progress"].includes(stored.snapshot.status)) {
    stored.snapshot = { ...stored.snapshot, status: "cancelled" };
  }
}

/** Numbers the events, and keeps the stored response level with them. */
async function* track(
  events: AsyncIterable<Fields>,
  stored: StoredResponse,
  final: StoredResponse["snapshot"],
): AsyncGenerator<Fields> {
  let sequence_number = 0;
  try {
    for await (const event of events) {
      if (event.response === final) stored.snapshot = final;
      if (event.type === "response.in_progress")
        stored.snapshot = { ...stored.snapshot, status: "in_progress" };
      yield { type: event.type, sequence_number: sequence_number++, ...event };
    }
    stored.snapshot = final;
  } finally {
    markCancelled(stored);
  }
}

async function* frames(events: AsyncIterable<Fields>): AsyncGenerator<string> {
  for await (const event of events) yield `event: ${String(event.type)}\ndata: ${JSON.stringify(event)}\n\n`;
}
