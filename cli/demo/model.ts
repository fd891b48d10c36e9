// The model behind `baton dev` when there is no API key. The replies are scripted; the tool calls are real.
import { freshResults, fromMemory, offers, toolResults, type ToolResult } from "./context.ts";
import { rankErrors, summariseLogs } from "./log-analysis.ts";
import { sample } from "./sample.ts";
import { guessCall } from "./tool-guess.ts";
import type { Call, Prompt } from "./wire.ts";

const DAY_MS = 86_400_000;
const SERVERS = ["api", "web"];
const OPERATORS = {
  plus: "+",
  minus: "-",
  times: "*",
  "multiplied by": "*",
  "divided by": "/",
  "×": "*",
  "÷": "/",
};
const SUGGESTIONS: Record<string, string> = {
  query_logs: "Check yesterday's server logs and summarise the error types",
  current_time: "What time is it in Tokyo?",
  calculator: "What is 1234 * 5678?",
};

export function demoModel(prompt: Prompt): string | Call[] {
  const results = freshResults(prompt);
  const remembered = fromMemory(prompt) ?? (results.length === 0 ? followUp(prompt) : undefined);
  const calls = remembered || results.length > 0 ? [] : chooseCalls(prompt);
  if (calls.length > 0) return calls;
  if (prompt.schema) return JSON.stringify(sample(prompt.schema));
  if (results.length > 0) return summariseLogs(results.filter(isLog)) ?? results.map(report).join("\n\n");
  return remembered ?? help(prompt);
}

function isLog(result: ToolResult): boolean {
  return result.name === "query_logs";
}

function followUp({ context, userText }: Prompt): string | undefined {
  const rank = /\b(most|least) (?:common|frequent|often)|\b(rarest)/i.exec(userText);
  const lastLogs = context.findLastIndex((item) => item.name === "query_logs");
  if (!rank || lastLogs < 0) return undefined;
  const turnStart = context.findLastIndex((item, index) => item.role === "user" && index < lastLogs);
  const results = toolResults(context.slice(turnStart + 1)).filter(isLog);
  return rankErrors(results, rank[1]?.toLowerCase() === "most" ? "most" : "least");
}

function chooseCalls(prompt: Prompt): Call[] {
  const { userText, instructions, tools } = prompt;
  const today = /\d{4}-\d\d-\d\d/.exec(instructions)?.[0] ?? isoDate(Date.now());
  const ownTools = tools.filter(({ type, name = "" }) => type === "function" && !(name in SUGGESTIONS));
  const guessed = guessCall(prompt, ownTools, today);
  if (guessed) return [guessed];
  if (offers(prompt, "query_logs") && /(?:\b|_)(?:logs?|errors?)\b/i.test(userText))
    return logCalls(userText, today);
  const expression = arithmeticIn(userText);
  if (offers(prompt, "calculator") && expression) return [{ call: "calculator", arguments: { expression } }];
  if (offers(prompt, "current_time") && /(?:\b|_)(?:time|date|clock)\b/i.test(userText)) {
    return [{ call: "current_time", arguments: { timezone: zoneIn(userText) } }];
  }
  return [];
}

function isoDate(time: number): string {
  return new Date(time).toISOString().slice(0, 10);
}

function logCalls(message: string, today: string): Call[] {
  const implied = /today/i.test(message) ? today : isoDate(Date.parse(today) - DAY_MS);
  const date = /\d{4}-\d\d-\d\d/.exec(message)?.[0] ?? implied;
  const named = SERVERS.filter((server) => new RegExp(`\\b${server}\\b`, "i").test(message));
  return (named.length > 0 ? named : SERVERS).map((server) => ({
    call: "query_logs",
    arguments: { server, date },
  }));
}

function arithmeticIn(message: string): string | undefined {
  const symbols = Object.entries(OPERATORS)
    .reduce((text, [word, symbol]) => text.replaceAll(word, symbol), message.toLowerCase())
    .replace(/(?<=\d),(?=\d{3})/g, "")
    .replace(/(?<=\d ?)x(?= ?\d)/g, "*")
    .replace(/% of/g, " / 100 *");
  const runs = symbols.match(/[-(\d][-+*/^%().\d ]*[\d)]/g);
  return runs?.find((run) => /[\d)] *[-+*/^%] *[-(\d]/.test(run));
}

function zoneIn(message: string): string {
  const said = message.toLowerCase().replaceAll("_", " ");
  const isNamed = (zone: string) =>
    new RegExp(`\\b${zone.replace(/.*\//, "").replaceAll("_", " ").toLowerCase()}\\b`).test(said);
  return Intl.supportedValuesOf("timeZone").find(isNamed) ?? "UTC";
}

function report({ name, arguments: given, output }: ToolResult): string {
  const block = output.replace(/^/gm, "    ");
  return `I called \`${name}\` with \`${given}\`, and it answered:\n\n${block}`;
}

function help({ tools }: Prompt): string {
  const ideas = tools.flatMap(({ name }) => (name ? [`- ${SUGGESTIONS[name] ?? `Use \`${name}\``}`] : []));
  return [
    "My replies are scripted, since no model is connected. Set `OPENAI_API_KEY` to talk to a real one.",
    "Meanwhile, try:",
    [...ideas, "- Tell me your name (My name is ...), then ask: What is my name?"].join("\n"),
  ].join("\n\n");
}
