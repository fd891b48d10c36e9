// What both APIs share: from a checked request to what the model will say.
import { isDeepStrictEqual } from "node:util";
import { competentModel } from "./models/competent.ts";
import { weakModel } from "./models/weak.ts";
import type { ModelRequest, Prompt, RecordedRequest } from "./request.ts";
import {
  partsOf,
  toReply,
  type Answer,
  type Part,
  type Reply,
  type Responder,
  type Usage,
} from "./script.ts";
import { has, type Settings } from "./settings.ts";
import { fitToLimit, inputTokens, itemTokens } from "./tokens.ts";
import { ApiError, isInstruction, MISSING_MODEL, textOf, type Item } from "./wire.ts";

export interface Generation {
  reply: Reply;
  parts: Part[];
  usage: Usage;
  incomplete?: string;
}

function withoutInstructions(request: ModelRequest): ModelRequest {
  const context = request.context.filter((item) => !isInstruction(item));
  return { ...request, context, body: { ...request.body, instructions: undefined } };
}

export class Generator {
  readonly queue: (Answer | Responder)[] = [];
  #settings: Settings;
  #lastContexts = new Map<string, Item[]>();

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  async generate(
    recorded: RecordedRequest,
    prompt: Omit<Prompt, "context" | "instructions" | "userText">,
  ): Promise<Generation> {
    const request: ModelRequest = {
      ...recorded,
      ...prompt,
      instructions: this.#instructions(recorded),
      userText: textOf(recorded.context.findLast((item) => item.role === "user") ?? {}),
      schema: has(this.#settings, "ignores-text-format") ? undefined : prompt.schema,
    };
    // Instructions that never reach the model are not counted as its input.
    const ignored = has(this.#settings, "ignores-instructions");
    const input = inputTokens(ignored ? withoutInstructions(request) : request);
    this.#check(request, input);
    const reply = toReply(await this.#answer(request));
    const { parts, truncated, output, reasoning } = fitToLimit(partsOf(reply), request.maxOutputTokens);
    const incomplete = truncated ? "max_output_tokens" : reply.incomplete;
    return {
      reply,
      parts,
      usage: { input, cached: this.#cachedTokens(request), output, reasoning, ...reply.usage },
      incomplete: has(this.#settings, "hides-truncation") ? undefined : incomplete,
    };
  }

  #instructions({ body, context }: RecordedRequest): string {
    if (has(this.#settings, "ignores-instructions")) return "";
    const dropped = body.previous_response_id && has(this.#settings, "drops-chained-instructions");
    const texts = [dropped ? "" : body.instructions, ...context.filter(isInstruction).map(textOf)];
    return texts.filter(Boolean).join("\n");
  }

  #check({ api, body, context, tools }: ModelRequest, tokens: number): void {
    const input = api === "chat" ? "messages" : "input";
    if (!body.model) {
      const details = { param: "model", code: "missing_required_parameter" };
      throw new ApiError(400, "Missing required parameter: 'model'.", details);
    }
    if (body.model === MISSING_MODEL) {
      const message = `The requested model '${body.model}' does not exist.`;
      throw new ApiError(api === "chat" ? 404 : 400, message, { param: "model", code: "model_not_found" });
    }
    if (tokens > (this.#settings.contextWindow ?? Infinity)) {
      const message = "Your input exceeds the context window of this model.";
      throw new ApiError(400, message, { param: input, code: "context_length_exceeded" });
    }
    const hosted = tools.find((tool) => tool.type !== "function");
    if (hosted && (api === "chat" || has(this.#settings, "rejects-hosted-tools"))) {
      throw new ApiError(400, `Tool '${hosted.type}' is not supported with ${body.model}.`, {
        param: "tools",
      });
    }
    const hasOutputs = context.some((item) => item.type === "function_call_output");
    if (hasOutputs && has(this.#settings, "refuses-tool-outputs")) {
      throw new ApiError(400, "Tool results are not supported.", { param: input });
    }
  }

  async #answer(request: ModelRequest): Promise<Answer> {
    const script = this.queue.shift() ?? this.#settings.respond;
    const answer = typeof script === "function" ? await script(request) : script;
    return answer ?? (has(this.#settings, "weak-model") ? weakModel : competentModel)(request);
  }

  /** The Items that the last request under this cache key also began with. */
  #cachedTokens({ key, body, context }: ModelRequest): number {
    const cacheKey = JSON.stringify([key, body.prompt_cache_key]);
    const last = this.#lastContexts.get(cacheKey) ?? [];
    this.#lastContexts.set(cacheKey, context);
    const firstNew = context.findIndex((item, index) => !isDeepStrictEqual(item, last[index]));
    return itemTokens(firstNew < 0 ? context : context.slice(0, firstNew));
  }
}
