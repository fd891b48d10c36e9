// The Chat Completions route.
import { checkDialect } from "../dialects.ts";
import type { Exchange } from "../exchange.ts";
import type { Generator } from "../generator.ts";
import { KEEP_ALIVE, play } from "../playback.ts";
import type { Settings } from "../settings.ts";
import { newId, type Fields } from "../wire.ts";
import { chatSteps, DONE } from "./chunks.ts";
import { checkMessages, toItems } from "./messages.ts";

export async function completeChat(
  exchange: Exchange,
  settings: Settings,
  generator: Generator,
): Promise<void> {
  const { request } = exchange;
  const { body } = request;
  request.context = toItems(body.messages ?? []);
  checkDialect(settings, "chat", body);
  checkMessages(body.messages ?? []);
  const generation = await generator.generate(request, {
    api: "chat",
    tools: (body.tools ?? []).map((tool) => ({ type: tool.type, ...tool.function })),
    schema: body.response_format?.json_schema?.schema,
    maxOutputTokens: body.max_completion_tokens ?? body.max_tokens,
  });
  const { reply } = generation;
  if (await exchange.sendVerbatim(reply)) return;

  request.responseId = newId("chatcmpl");
  const { steps, completion } = chatSteps(request.responseId, body, generation, settings);
  const chunks = play(steps, reply, exchange.signal);
  if (body.stream && !reply.json) return exchange.stream(frames(chunks), reply);
  await Array.fromAsync(chunks);
  return exchange.json(completion, reply);
}

async function* frames(chunks: AsyncIterable<Fields>): AsyncGenerator<string> {
  for await (const chunk of chunks) {
    if (chunk === KEEP_ALIVE) yield ": keep-alive\n\n";
    else yield `data: ${chunk === DONE ? "[DONE]" : JSON.stringify(chunk)}\n\n`;
  }
}
