// How vendors' servers differ from OpenAI's, as their users have reported it.
import { randomBytes } from "node:crypto";
import type { Settings } from "./settings.ts";
import { VendorError, type Body, type ChatMessage, type Fields } from "./wire.ts";

type Api = "responses" | "chat";

/** A place in a request that a vendor objects to. `index` is that of the message or the Item. */
interface Offence {
  name: string;
  index?: number;
}

interface Rule {
  api: Api;
  find: (body: Body) => Offence[];
  status: number;
  /** It is given the first offence and all of them, since some vendors name only one at a time. */
  body: (first: Offence, all: Offence[]) => unknown;
}

export interface Dialect {
  rules: Rule[];
  settings?: Pick<Settings, "reasoningDialect" | "zeroRetention">;
  /** These fields are added to the first delta of a Chat Completions stream. */
  opening?: Fields;
  callId?: () => string;
  /** These fields are added to the first call of a reply. */
  firstCall?: Fields;
  /** Each call then comes in one chunk with no `index`, and the reply finishes with `stop`. */
  wholeCalls?: boolean;
}

const always = (): Offence[] => [{ name: "" }];

function fields(...names: string[]): Rule["find"] {
  return (body) => names.filter((name) => name in body).map((name) => ({ name }));
}

function messages(find: (message: ChatMessage, index: number, body: Body) => string[] | false): Rule["find"] {
  return (body) =>
    (body.messages ?? []).flatMap((message, index) =>
      (find(message, index, body) || []).map((name) => ({ name, index })),
    );
}

function assistantFields(...names: string[]): Rule["find"] {
  return messages((message) => message.role === "assistant" && names.filter((name) => name in message));
}

const SIGNATURE = "c2lnbmVkIGJ5IHRoZSBzaW11bGF0b3I=";
const SIGNATURE_STAND_IN = "skip_thought_signature_validator";

/** Gemini checks only the first call of each step, and only since the last user message. */
function signatures(offends: (signature?: string) => boolean): Rule["find"] {
  return messages(({ tool_calls: [call] = [] }, index, body) => {
    const isCurrent = index > (body.messages ?? []).findLastIndex(({ role }) => role === "user");
    if (!call || !isCurrent) return false;
    return offends(call.extra_content?.google?.thought_signature) && [call.function.name];
  });
}

const google = (message: string) => [{ error: { code: 400, message, status: "INVALID_ARGUMENT" } }];
const openAi = (message: string, more?: Fields) => ({
  error: { message, type: "invalid_request_error", ...more },
});
const mistral = (message: unknown, type: string, code: string | null = null) => ({
  object: "error",
  message,
  type,
  param: null,
  code,
});
const forbidden = (...loc: unknown[]) => ({
  type: "extra_forbidden",
  loc: ["body", ...loc],
  msg: "Extra inputs are not permitted",
});

export const DIALECTS = {
  gemini: {
    settings: { reasoningDialect: "none" },
    firstCall: { extra_content: { google: { thought_signature: SIGNATURE } } },
    wholeCalls: true,
    rules: [
      { api: "responses", find: always, status: 404, body: () => undefined },
      {
        api: "chat",
        find: fields("store", "prompt_cache_key", "safety_identifier", "verbosity"),
        status: 400,
        body: (_, all) =>
          google(
            all
              .map(({ name }) => `Invalid JSON payload received. Unknown name "${name}": Cannot find field.`)
              .join("\n"),
          ),
      },
      {
        api: "chat",
        find: signatures((signature) => !signature),
        status: 400,
        body: ({ name, index }) =>
          google(
            "Function call is missing a thought_signature in functionCall parts. This is required for tools to " +
              "work correctly, and missing thought_signature may lead to degraded model performance. Additional " +
              `data, function call \`default_api:${name}\` , position ${index}. Please refer to ` +
              "https://ai.google.dev/gemini-api/docs/thought-signatures for more details.",
          ),
      },
      {
        api: "chat",
        find: signatures((signature) => signature !== SIGNATURE && signature !== SIGNATURE_STAND_IN),
        status: 400,
        body: () => google("Corrupted thought signature."),
      },
    ],
  },

  deepseek: {
    settings: { zeroRetention: true },
    opening: { reasoning_content: "" },
    rules: [
      {
        api: "chat",
        find: messages(
          ({ role, tool_calls, reasoning_content }, _, { tools }) =>
            role === "assistant" &&
            Boolean(tools ?? tool_calls) &&
            typeof reasoning_content !== "string" && [""],
        ),
        status: 400,
        body: () =>
          openAi("The `reasoning_content` in the thinking mode must be passed back to the API.", {
            param: null,
            code: "invalid_request_error",
          }),
      },
    ],
  },

  mistral: {
    settings: { reasoningDialect: "content_parts" },
    callId: () => randomBytes(5).toString("hex").slice(1),
    rules: [
      {
        api: "responses",
        find: always,
        status: 404,
        body: () => ({ message: "no Route matched with those values" }),
      },
      {
        api: "chat",
        find: (body) => [
          ...fields("max_completion_tokens", "store", "safety_identifier", "user", "verbosity")(body),
          ...assistantFields("reasoning_content", "reasoning", "reasoning_details")(body),
        ],
        status: 422,
        body: (_, all) => {
          const detail = all.map(({ name, index }) =>
            index === undefined ? forbidden(name) : forbidden("messages", index, "assistant", name),
          );
          return mistral({ detail }, "invalid_request_error");
        },
      },
      {
        api: "chat",
        find: messages(({ tool_calls = [] }) =>
          tool_calls.map(({ id }) => id).filter((id) => !/^[a-z\d]{9}$/i.test(id)),
        ),
        status: 400,
        body: ({ name }) =>
          mistral(
            `Tool call id was ${name} but must be a-z, A-Z, 0-9, with a length of 9.`,
            "invalid_function_call",
            "3280",
          ),
      },
      {
        api: "chat",
        find: messages(
          ({ role }, index, body) => role === "user" && body.messages?.[index - 1]?.role === "tool" && [""],
        ),
        status: 400,
        body: () =>
          mistral("Unexpected role 'user' after role 'tool'", "invalid_request_message_order", "3230"),
      },
      {
        api: "chat",
        find: messages(
          ({ role }, index, body) => role === "assistant" && !body.messages?.[index + 1] && [""],
        ),
        status: 400,
        body: () =>
          mistral(
            "Expected last role User or Tool (or Assistant with prefix True) for serving but got assistant",
            "invalid_request_message_order",
            "3230",
          ),
      },
      {
        api: "chat",
        find: messages(
          ({ role, content, tool_calls }) => role === "assistant" && !content && !tool_calls && [""],
        ),
        status: 400,
        body: () =>
          mistral(
            "Assistant message must have either content or tool_calls, but not none.",
            "invalid_request_assistant_message",
            "3240",
          ),
      },
    ],
  },

  groq: {
    settings: { reasoningDialect: "reasoning", zeroRetention: true },
    rules: [
      {
        api: "chat",
        find: fields("prompt_cache_key", "safety_identifier", "verbosity"),
        status: 400,
        body: ({ name }) => openAi(`property '${name}' is unsupported`),
      },
      {
        api: "chat",
        find: assistantFields("reasoning_content", "reasoning_details", "extra_content"),
        status: 400,
        body: ({ name, index }) =>
          openAi(
            `'messages.${index}' : for 'role:assistant' the following must be satisfied` +
              `[('messages.${index}' : property '${name}' is unsupported)]`,
          ),
      },
      {
        api: "responses",
        find: fields("previous_response_id", "include", "prompt_cache_key", "safety_identifier"),
        status: 400,
        body: ({ name }) => openAi(`property '${name}' is unsupported`),
      },
    ],
  },

  "workers-ai": {
    settings: { zeroRetention: true },
    rules: [
      {
        api: "chat",
        find: messages(
          ({ content }) =>
            typeof content !== "string" && [content ? "'array' not in 'string'" : "'string' not in 'null'"],
        ),
        status: 400,
        body: (_, all) => {
          const mismatches = all.map(
            ({ name, index }) => `Type mismatch of '/messages/${index}/content', ${name}`,
          );
          const message =
            "AiError: Bad input: Error: oneOf at '/' not met, 0 matches: required properties at '/' are 'prompt', " +
            mismatches.join(", ");
          return { errors: [{ message, code: 5006 }], success: false, result: {}, messages: [] };
        },
      },
    ],
  },

  foundry: {
    rules: [
      {
        api: "responses",
        find: ({ input }) =>
          (Array.isArray(input) ? input : []).flatMap(({ type, role }, index) =>
            type || role === "system" ? [] : [{ name: "type", index }],
          ),
        status: 400,
        body: ({ index }) =>
          openAi(
            "Invalid value: ''. Supported values are: 'code_interpreter_call', 'file_search_call', 'function_call', " +
              "'function_call_output', 'image_generation_call', 'item_reference', 'message', 'reasoning', and " +
              "'web_search_call'.",
            { param: `input[${index}]`, code: "invalid_value" },
          ),
      },
      {
        // Foundry passes on the complaints of the models that it hosts, here Mistral's, as JSON inside a string.
        api: "chat",
        find: fields("stream_options", "max_completion_tokens"),
        status: 422,
        body: (_, all) => {
          const detail = all.map(({ name }) =>
            name === "stream_options" ? forbidden(name, "include_usage") : forbidden(name),
          );
          return { error: { code: "Invalid input", message: JSON.stringify({ detail }), status: 422 } };
        },
      },
    ],
  },
} satisfies Record<string, Dialect>;

export type Vendor = keyof typeof DIALECTS;

export function dialectOf({ dialect }: Settings): Dialect {
  return dialect ? DIALECTS[dialect] : { rules: [] };
}

/** Throws the vendor's refusal for the first of its rules that the request breaks. */
export function checkDialect(settings: Settings, api: Api, body: Body): void {
  for (const rule of dialectOf(settings).rules.filter((it) => it.api === api)) {
    const offences = rule.find(body);
    if (offences[0]) throw new VendorError(rule.status, rule.body(offences[0], offences));
  }
}
