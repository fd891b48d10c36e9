// A token here is four characters.
import { CHARACTERS_PER_TOKEN, tokensIn } from "../../cli/demo/wire.ts";
import type { ModelRequest } from "./request.ts";
import { argumentsOf, deltasOf, type Part } from "./script.ts";
import { textOf, type Item } from "./wire.ts";

const ITEM_OVERHEAD = 4;
const ATTACHMENT = 85;

export function itemTokens(items: Item[]): number {
  return items.reduce((sum, item) => {
    const attachments = Array.isArray(item.content) ? item.content.filter((part) => !("text" in part)) : [];
    const text = textOf(item) + (item.arguments ?? "");
    return sum + ITEM_OVERHEAD + tokensIn(text) + attachments.length * ATTACHMENT;
  }, 0);
}

export function inputTokens({ body, context }: ModelRequest): number {
  return tokensIn((body.instructions ?? "") + JSON.stringify(body.tools ?? [])) + itemTokens(context);
}

export interface Fitted {
  parts: Part[];
  truncated: boolean;
  output: number;
  reasoning: number;
}

/** Cuts the output off where the limit falls, even inside a call's arguments. */
export function fitToLimit(parts: Part[], limit = Infinity): Fitted {
  const fitted: Fitted = { parts: [], truncated: false, output: 0, reasoning: 0 };

  function take(deltas: string[]): string[] {
    let room = (limit - fitted.output) * CHARACTERS_PER_TOKEN;
    const kept: string[] = [];
    for (const delta of deltas) {
      if (room > 0) kept.push(delta.slice(0, room));
      room -= delta.length;
    }
    fitted.truncated = room < 0;
    fitted.output += tokensIn(kept.join(""));
    return kept;
  }

  function fit(part: Part): Part {
    if ("text" in part) return { ...part, text: take(deltasOf(part.text)) };
    if ("refusal" in part) return { refusal: take(deltasOf(part.refusal)) };
    if ("call" in part) return { ...part, arguments: take([argumentsOf(part)]).join("") };
    if (!("reasoning" in part)) return part;
    const reasoning = take(deltasOf(part.reasoning));
    fitted.reasoning += tokensIn(reasoning.join(""));
    return { reasoning };
  }

  for (const part of parts) {
    if (!fitted.truncated) fitted.parts.push(fit(part));
  }
  return fitted;
}
