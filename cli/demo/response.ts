// The demo model's answer in the two forms of the Responses API: one object, or a stream of events.
import { demoModel } from "./model.ts";
import {
  CHARACTERS_PER_TOKEN,
  isInstruction,
  newId,
  textOf,
  tokensIn,
  wordByWord,
  type Fields,
  type Item,
  type Schema,
  type Tool,
} from "./wire.ts";

export interface ModelRequest {
  model?: string;
  input?: string | Item[];
  instructions?: string;
  previous_response_id?: string;
  tools?: Tool[];
  text?: { format?: { schema?: Schema } };
  max_output_tokens?: number;
  store?: boolean;
  stream?: boolean;
  background?: boolean;
}

export interface ModelResponse extends Fields {
  id: string;
  status: "completed" | "incomplete";
  /** Whether a later request may go on from this response. */
  store: boolean;
  output: Item[];
}

/** `context` is the request's input, after all that it inherits from `previous_response_id`. */
export function respond(request: ModelRequest, context: Item[]): ModelResponse {
  const { instructions = "", tools = [], max_output_tokens = Infinity } = request;
  const answer = demoModel({
    context,
    instructions: [instructions, ...context.filter(isInstruction).map(textOf)].join("\n").trim(),
    userText: textOf(context.findLast((item) => item.role === "user") ?? {}),
    tools,
    schema: request.text?.format?.schema,
  });
  const whole =
    typeof answer === "string"
      ? [message(answer)]
      : answer.map((call) => functionCall(call.call, JSON.stringify(call.arguments)));

  const isCut = tokensIn(writtenIn(whole)) > max_output_tokens;
  // Half a call is of no use, so only text survives a cut.
  const kept = whole
    .map(textOf)
    .join("")
    .slice(0, max_output_tokens * CHARACTERS_PER_TOKEN);
  const output = isCut ? [message(kept.toWellFormed())] : whole;
  const input_tokens = tokensIn(instructions + JSON.stringify(tools) + writtenIn(context));
  const output_tokens = tokensIn(writtenIn(output));
  return {
    id: newId("resp"),
    object: "response",
    model: request.model,
    status: isCut ? "incomplete" : "completed",
    incomplete_details: isCut ? { reason: "max_output_tokens" } : null,
    store: request.store !== false,
    output,
    usage: { input_tokens, output_tokens, total_tokens: input_tokens + output_tokens },
  };
}

function message(text: string): Item {
  const content = [{ type: "output_text", text, annotations: [] }];
  return { id: newId("msg"), type: "message", status: "completed", role: "assistant", content };
}

function functionCall(name: string, json: string): Item {
  const call = { call_id: newId("call"), name, arguments: json };
  return { id: newId("fc"), type: "function_call", status: "completed", ...call };
}

/** The text and the calls' arguments, which are what counts as tokens. */
function writtenIn(items: Item[]): string {
  return items.map((item) => item.arguments ?? textOf(item)).join("");
}

/** The events that Baton needs in order to show a response as it is written. */
export function* eventsOf(response: ModelResponse): Generator<Fields> {
  yield {
    type: "response.created",
    response: { ...response, status: "in_progress", output: [], usage: null },
  };
  for (const [output_index, item] of response.output.entries()) {
    const isCall = item.type === "function_call";
    const empty = { ...item, status: "in_progress", ...(isCall ? { arguments: "" } : { content: [] }) };
    yield { type: "response.output_item.added", output_index, item: empty };
    const type = isCall ? "response.function_call_arguments.delta" : "response.output_text.delta";
    for (const delta of wordByWord(writtenIn([item]))) yield { type, output_index, item_id: item.id, delta };
    yield { type: "response.output_item.done", output_index, item };
  }
  yield { type: `response.${response.status}`, response };
}
