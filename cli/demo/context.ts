// Reading a conversation, for the models that answer from it.
import { textOf, type Item, type Prompt } from "./wire.ts";

export interface ToolResult {
  name: string;
  arguments: string;
  output: string;
}

export function toolResults(items: Item[]): ToolResult[] {
  return items.flatMap((item) => {
    if (item.type !== "function_call_output") return [];
    const call = items.find((other) => other.type === "function_call" && other.call_id === item.call_id);
    return [{ name: call?.name ?? "", arguments: call?.arguments ?? "{}", output: textOf(item) }];
  });
}

/** Results since the last user message. */
export function freshResults({ context }: Prompt): ToolResult[] {
  return toolResults(context.slice(context.findLastIndex((item) => item.role === "user") + 1));
}

export function offers({ tools }: Prompt, name: string): boolean {
  return tools.some((tool) => tool.type === "function" && tool.name === name);
}

export function quotedIn(text: string): string[] {
  return [...text.matchAll(/["“`]([^"”`]+)["”`]|(?<!\w)'([^']+)'(?!\w)/g)].map(
    (match) => match[1] ?? match[2] ?? "",
  );
}

export const NAMES = /(?:my|user's) name is ([\p{L}\p{N}_-]+)/giu;
export const CODE_WORDS = /code word(?::| is) ([\p{L}\p{N}_-]+)/giu;

/** Everything that the conversation says of this kind, oldest first. */
export function recall({ context, instructions }: Prompt, pattern: RegExp): string[] {
  const texts = [instructions, ...context.map(textOf)];
  return texts.flatMap((text) => [...text.matchAll(pattern)].map((match) => match[1] ?? ""));
}

/** The replies about names and summaries, which every sound model gives. */
export function fromMemory(prompt: Prompt): string | undefined {
  const names = () => recall(prompt, NAMES);
  if (prompt.instructions.startsWith("Summarise the conversation")) {
    return [
      "The user and the assistant talked.",
      ...lastOfEach(names()).map((name) => `The user's name is ${name}.`),
      ...lastOfEach(recall(prompt, CODE_WORDS)).map((word) => `The code word is ${word}.`),
    ].join(" ");
  }
  if (/what(?: is|'s) my name/i.test(prompt.userText)) {
    const name = names().at(-1);
    return name ? `Your name is ${name}.` : "I do not know your name.";
  }
  return prompt.userText.match(NAMES) ? `Hello, ${names().at(-1)}.` : undefined;
}

function lastOfEach(values: string[]): string[] {
  return [...new Set(values.toReversed())].toReversed();
}
