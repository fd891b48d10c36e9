// The language in which a test says what the provider does next.
import { wordByWord } from "../../cli/demo/wire.ts";
import type { Gate } from "./gate.ts";
import type { ModelRequest } from "./request.ts";
import type { ErrorBody, Fields, Item } from "./wire.ts";

/** A string streams word by word; a list gives the exact deltas. */
export type Text = string | string[];

export interface Stall {
  /** Without a gate, the stall never ends. */
  until?: Gate;
  keepAliveMs?: number;
}

export interface CallPart {
  call: string;
  /** A string is sent as it is, so it can be broken JSON. */
  arguments?: Fields | string;
  /** The arguments are cut once, at this UTF-16 offset, which may be inside a character. */
  cutAt?: number;
  callId?: string;
}

export interface McpTool {
  server: string;
  name: string;
  arguments?: Fields;
}

export type HostedPart =
  | { webSearch: string }
  | { fileSearch: string }
  | { code: string; logs?: string; file?: { name: string; content: string | Uint8Array } }
  | { image: string }
  | { mcpCall: McpTool; output?: string; error?: string }
  | { mcpApproval: McpTool };

export type Part =
  | { text: Text; phase?: "commentary" | "final_answer"; citations?: { url: string; title: string }[] }
  | { reasoning: Text }
  | { refusal: Text }
  | CallPart
  | HostedPart
  | { item: Item }
  | { event: Fields }
  | { keepAlive: true }
  | { pauseMs: number }
  | { stall: Stall };

export interface Reply {
  output?: string | (string | Part)[];
  /** The wait before each delta. */
  paceMs?: number;
  usage?: Partial<Usage>;
  /** Ends as incomplete, for this reason. */
  incomplete?: string;
  /** Ends with an `error` event. With `failed` as well, `response.failed` follows it. */
  error?: ErrorBody & { shape?: "nested" | "flat" };
  failed?: ErrorBody;
  /** Answers with this status instead of a response. A `body` is sent as it is. */
  http?: { status: number; error?: ErrorBody; body?: string };
  headers?: Record<string, string>;
  /** Answers a streaming request with one JSON object. */
  json?: boolean;
  /** Sends these bytes as the event stream, and stores nothing. */
  raw?: string | Uint8Array;
  stall?: Stall & { afterEvents: number };
  /** Drops the connection; `clean` ends the body properly instead. */
  cut?: { afterEvents?: number; afterBytes?: number; clean?: boolean };
  /** Writes the body in pieces of 1 to `maxBytes` (64) bytes. */
  split?: { seed: number; maxBytes?: number };
}

export interface Usage {
  input: number;
  cached: number;
  output: number;
  reasoning: number;
}

export type Answer = Reply | NonNullable<Reply["output"]>;

/** Returning nothing leaves the request to the simulator's own model. */
export type Responder = (request: ModelRequest) => Answer | undefined | Promise<Answer | undefined>;

export function toReply(answer: Answer): Reply {
  return typeof answer === "string" || Array.isArray(answer) ? { output: answer } : answer;
}

export function partsOf({ output = [] }: Reply): Part[] {
  return [output].flat().map((part) => (typeof part === "string" ? { text: part } : part));
}

export function deltasOf(text: Text): string[] {
  return typeof text === "string" ? wordByWord(text) : text;
}

export function argumentsOf({ arguments: value = {} }: Pick<CallPart, "arguments">): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

export function argumentDeltasOf(part: Pick<CallPart, "arguments" | "cutAt">): string[] {
  const whole = argumentsOf(part);
  if (part.cutAt !== undefined) return [whole.slice(0, part.cutAt), whole.slice(part.cutAt)];
  return whole.match(/.{1,8}/gsu) ?? [];
}
