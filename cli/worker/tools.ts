import { WorkerEntrypoint } from "cloudflare:workers";
import { parseJson } from "../../www/client/json.ts";

export interface ToolCall<Env> {
  /** The `sub` of the verified token, never the model's word. A visitor's begins `visitor:`. */
  user: string;
  conversation: string;
  /** The same if the call is sent again, so it suits an idempotency key. */
  id: string;
  /** The Worker's variables, secrets and bindings. */
  env: Env;
}

/** `args` already fit the tool's `parameters`. A string is the output as it is; all else becomes JSON. */
export type Tool<Env> = (args: never, call: ToolCall<Env>) => unknown;

/** A failure whose message the model may read. That of any other error goes only to the log. */
export class ToolError extends Error {}

type Entrypoint<Env> = new (context: never, env: Env) => { fetch(request: Request): Promise<Response> };

/** Export the result under a name. Only a service binding can reach a named entrypoint. */
export function defineTools<Env = Record<string, unknown>>(
  tools: Record<string, Tool<Env>>,
): Entrypoint<Env> {
  const byPath = new Map(Object.entries(tools).map(([name, tool]) => [`/${name}`, tool.bind(tools)]));

  return class extends WorkerEntrypoint<Env> {
    override async fetch(request: Request): Promise<Response> {
      const { pathname } = new URL(request.url);
      const header = (name: string) => request.headers.get(name) ?? "";
      try {
        const tool = byPath.get(pathname);
        if (!tool) throw new Error(`No such function. There are: ${[...byPath.keys()].join(", ")}`);
        const output = await tool(parseJson(await request.text()) as never, {
          user: decodeURIComponent(header("Baton-User")),
          conversation: header("Baton-Conversation"),
          id: header("Idempotency-Key"),
          env: this.env,
        });
        return typeof output === "string" ? new Response(output) : Response.json(output ?? null);
      } catch (error) {
        if (error instanceof ToolError) return new Response(error.message, { status: 400 });
        console.error(`The inline tool ${pathname} failed:`, error);
        return new Response(null, { status: 500 });
      }
    }
  };
}
