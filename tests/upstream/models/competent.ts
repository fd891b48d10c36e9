// The default model. It knows only what the request shows it, so a lost context shows in its answers.
import { CODE_WORDS, freshResults, fromMemory, offers, quotedIn, recall } from "../../../cli/demo/context.ts";
import { sample } from "../../../cli/demo/sample.ts";
import type { Prompt } from "../request.ts";
import type { Answer } from "../script.ts";

export function competentModel(prompt: Prompt): Answer {
  const { userText, instructions, schema } = prompt;
  if (/call look_up/i.test(userText) && offers(prompt, "look_up") && freshResults(prompt).length === 0) {
    return quotedIn(userText).map((key) => ({ call: "look_up", arguments: { key } }));
  }
  if (schema) return JSON.stringify(sample(schema));
  const closing = /End every reply with the word ([\p{L}\p{N}_-]+)/iu.exec(instructions)?.[1];
  const text = fromMemory(prompt) ?? answer(prompt);
  return closing ? `${text} ${closing}` : text;
}

function answer(prompt: Prompt): string {
  const { userText } = prompt;
  const outputs = freshResults(prompt).map((result) => result.output);
  if (outputs.length > 0) return `Results: ${outputs.join("; ")}`;
  if (/what is the code word/i.test(userText)) return recall(prompt, CODE_WORDS).at(-1) ?? "I do not know.";
  if (/reply with OK/i.test(userText)) return "OK";
  const count = /count from (\d{1,5}) to (\d{1,5})/i.exec(userText);
  if (!count) return `You said: ${userText.slice(0, 200).toWellFormed()}`;
  const [from, to] = [Number(count[1]), Number(count[2])];
  return Array.from({ length: to - from + 1 }, (_, index) => from + index).join(" ");
}
