// Guesses a call to a tool that the demo has never heard of.
import { quotedIn } from "./context.ts";
import { sample, type Suggest } from "./sample.ts";
import type { Call, Fields, Prompt, Tool } from "./wire.ts";

const COMMON = new Set(
  "get set list find fetch look lookup query search check create make run call current tool the for and my".split(
    " ",
  ),
);

function wordsIn(text: string): string[] {
  const words =
    text
      .replace(/([a-z])([A-Z])/g, "$1 $2")
      .toLowerCase()
      .match(/[\p{L}\p{N}]+/gu) ?? [];
  return words.filter((word) => word.length > 2 && !COMMON.has(word)).map((word) => word.replace(/s$/, ""));
}

export function guessCall({ userText }: Prompt, tools: Tool[], today: string): Call | undefined {
  const said = new Set(wordsIn(userText));
  const score = ({ name = "" }: Tool) =>
    (userText.toLowerCase().includes(name.toLowerCase()) ? 10 : 0) +
    wordsIn(name).filter((word) => said.has(word)).length;
  const [tool] = tools.filter((each) => score(each) > 0).toSorted((a, b) => score(b) - score(a));
  if (!tool?.name) return undefined;
  const schema = { type: "object", ...tool.parameters };
  return { call: tool.name, arguments: sample(schema, valuesFrom(userText, today)) as Fields };
}

function valuesFrom(message: string, today: string): Suggest {
  const date = /\d{4}-\d\d-\d\d/.exec(message)?.[0] ?? today;
  const numbers = [...(message.replace(date, "").match(/(?<![\w-])-?\d+(?:\.\d+)?/g) ?? [])];
  // Failing quotes, a code such as A-17, or a capitalised word inside the sentence.
  const words = [...quotedIn(message), ...(message.match(/\b[A-Za-z]+-?\d+\b|(?<=\w )\p{Lu}\p{L}+/gu) ?? [])];
  return (schema, type, name) => {
    if (schema.enum)
      return schema.enum.find((value) => message.toLowerCase().includes(String(value).toLowerCase()));
    if (type === "string") {
      if (schema.format === "date" || name === "date") return date;
      return schema.format ? undefined : (words.shift() ?? numbers.shift());
    }
    if ((type !== "number" && type !== "integer") || numbers.length === 0) return undefined;
    const number = Number(numbers.shift());
    return type === "integer" ? Math.round(number) : number;
  };
}
