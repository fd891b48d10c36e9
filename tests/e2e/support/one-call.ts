// A turn in which the model makes one call, for tests of what is sent and what the model is told.
import type { Fields } from "../../upstream/wire.ts";
import { agent, type Chat } from "./chat.ts";
import type { Json } from "./event-stream.ts";
import { each } from "./readings.ts";

/** Gives the variables for these tools, and two agents that have them all: `allow` and `ask`, named for their policy. */
export function varsForTools(tools: Record<string, Json>): Record<string, Json> {
  const names = Object.keys(tools);
  const under = (policy: string) =>
    agent({ tools: Object.fromEntries([...names, "calculator"].map((name) => [name, policy])) });
  const tables = names.map((name) => [`TOOL_${name.toUpperCase()}`, tools[name]]);
  return { ...Object.fromEntries(tables), AGENT_ALLOW: under("allow"), AGENT_ASK: under("ask") };
}

/** Arguments that are a string are sent as they are written. */
export async function oneCall(
  chat: Chat,
  call: string,
  given: Fields | string = {},
  reply: unknown = "done",
) {
  chat.queue([{ call, arguments: given }], "Noted").tool = () => reply;
  const turn = await chat.turn("Go");
  const [status] = each(turn, "tool.result", "status");
  return { status, sent: chat.calls[0], told: chat.outputs.at(-1) ?? "" };
}
