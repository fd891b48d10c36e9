// A reply as Chat Completions chunks, and as one completion.
import { dialectOf } from "../dialects.ts";
import type { Generation } from "../generator.ts";
import { isStep, type Step } from "../playback.ts";
import { argumentDeltasOf, argumentsOf, deltasOf, type Text, type Usage } from "../script.ts";
import { has, type Settings } from "../settings.ts";
import { errorBody, newId, unixTime, type Body, type Fields } from "../wire.ts";

export const DONE: Fields = {};

const REASONING: Record<NonNullable<Settings["reasoningDialect"]>, (text: string) => Fields> = {
  reasoning_content: (text) => ({ reasoning_content: text }),
  reasoning: (text) => ({ reasoning: text }),
  reasoning_details: (text) => ({ reasoning_details: [{ type: "reasoning.text", text, index: 0 }] }),
  content_parts: (text) => ({ content: [{ type: "thinking", thinking: [{ type: "text", text }] }] }),
  none: () => ({}),
};

export function chatSteps(
  id: string,
  body: Body,
  { parts, reply, usage, incomplete }: Generation,
  settings: Settings,
): { steps: Step[]; completion: Fields } {
  const head = { id, object: "chat.completion.chunk", created: unixTime(), model: body.model };
  const chunk = (delta: Fields, finish_reason: string | null = null): Step => ({
    event: { ...head, choices: [{ index: 0, delta, finish_reason }] },
    paced: true,
  });
  const dialect = dialectOf(settings);
  const reasoningAs = REASONING[settings.reasoningDialect ?? "reasoning_content"];
  const whole = { content: "", refusal: "", reasoning: "" };
  const stream = (field: keyof typeof whole, text: Text): Step[] => {
    whole[field] += deltasOf(text).join("");
    return deltasOf(text).map((delta) =>
      chunk(field === "reasoning" ? reasoningAs(delta) : { [field]: delta }),
    );
  };

  // A chat stream has no terminal output to disagree with, so either defect just loses the call.
  const losesCall = has(settings, "loses-call-in-stream") || has(settings, "loses-call-in-output");
  const calls: Fields[] = [];
  const content = parts.flatMap((part): Step[] => {
    if (isStep(part)) return [part];
    if ("text" in part) return stream("content", part.text);
    if ("refusal" in part) return stream("refusal", part.refusal);
    if ("reasoning" in part) return stream("reasoning", part.reasoning);
    if (!("call" in part)) throw new Error(`Chat Completions cannot carry ${JSON.stringify(part)}.`);
    const index = calls.length;
    if (losesCall && index > 0) return [];
    const callId = part.callId ?? dialect.callId?.() ?? newId("call");
    const call = { id: callId, type: "function", ...(index === 0 && dialect.firstCall) };
    calls.push({ ...call, function: { name: part.call, arguments: argumentsOf(part) } });
    if (dialect.wholeCalls) return [chunk({ tool_calls: calls.slice(-1) })];
    return [
      { index, ...call, function: { name: part.call, arguments: "" } },
      ...argumentDeltasOf(part).map((delta) => ({ index, function: { arguments: delta } })),
    ].map((fragment) => chunk({ tool_calls: [fragment] }));
  });

  const finish_reason = finishReason(incomplete, dialect.wholeCalls ? 0 : calls.length);
  const counted = has(settings, "no-usage") ? undefined : wireUsage(usage);
  const failure = reply.error ?? reply.failed;
  const steps = [chunk({ role: "assistant", content: "", ...dialect.opening }), ...content];
  if (failure) steps.push({ event: { error: errorBody(failure) } });
  else if (!has(settings, "no-terminal-event")) {
    steps.push(chunk({}, finish_reason));
    if (counted && body.stream_options?.include_usage)
      steps.push({ event: { ...head, choices: [], usage: counted } });
    steps.push({ event: DONE });
  }

  const message = {
    role: "assistant",
    ...(whole.reasoning && reasoningAs(whole.reasoning)),
    content: whole.content || null,
    refusal: whole.refusal || null,
    tool_calls: calls.length > 0 ? calls : undefined,
  };
  const choices = [{ index: 0, message, finish_reason }];
  const completion = { ...head, object: "chat.completion", choices, usage: counted };
  return { steps, completion: failure ? { error: errorBody(failure) } : completion };
}

function finishReason(incomplete: string | undefined, calls: number): string {
  if (incomplete) return incomplete === "max_output_tokens" ? "length" : incomplete;
  return calls > 0 ? "tool_calls" : "stop";
}

function wireUsage({ input, cached, output, reasoning }: Usage): Fields {
  return {
    prompt_tokens: input,
    prompt_tokens_details: { cached_tokens: cached },
    completion_tokens: output,
    completion_tokens_details: { reasoning_tokens: reasoning },
    total_tokens: input + output,
  };
}
