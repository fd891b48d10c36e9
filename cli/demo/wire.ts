// What travels to and from a provider, typed only as far as a scripted model reads it.
import { randomBytes } from "node:crypto";

export type Fields = Record<string, unknown>;

export interface Item extends Fields {
  type?: string;
  id?: string;
  role?: string;
  content?: string | { type: string; text?: string; [field: string]: unknown }[] | null;
  call_id?: string;
  name?: string;
  arguments?: string;
}

export interface Schema extends Fields {
  type?: string | string[];
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
  enum?: unknown[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  $ref?: string;
  format?: string;
  minimum?: number;
  maximum?: number;
  exclusiveMinimum?: number;
  exclusiveMaximum?: number;
  multipleOf?: number;
  minItems?: number;
  minLength?: number;
  maxLength?: number;
}

export interface Tool extends Fields {
  type: string;
  name?: string;
  parameters?: Schema;
  function?: { name: string; parameters?: Schema };
}

/** What a model is shown. */
export interface Prompt {
  context: Item[];
  /** The `instructions` field, then every system or developer message. */
  instructions: string;
  /** The last user message. */
  userText: string;
  tools: Tool[];
  /** The JSON Schema that the answer must fit. */
  schema?: Schema;
}

/** A model's wish to call the tool that `call` names. */
export interface Call {
  call: string;
  arguments: Fields;
}

/** Doctor asks for this model in order to see what a provider's errors look like. */
export const MISSING_MODEL = "baton-doctor-no-such-model";

/** There is no tokenizer here, so tokens are counted by length. */
export const CHARACTERS_PER_TOKEN = 4;

export function tokensIn(text: string): number {
  return Math.ceil(text.length / CHARACTERS_PER_TOKEN);
}

/** Splits text into the deltas in which it streams: each word, with the space before it. */
export function wordByWord(text: string): string[] {
  return text.match(/\s*\S+|\s+/g) ?? [];
}

export function isInstruction(item: Item): boolean {
  return item.role === "system" || item.role === "developer";
}

export function newId(prefix: string): string {
  return `${prefix}_${randomBytes(12).toString("hex")}`;
}

/** The text of a message or of a tool's output. */
export function textOf(item: Item): string {
  const content = (item.type === "function_call_output" ? item.output : item.content) as Item["content"];
  return typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("\n");
}
