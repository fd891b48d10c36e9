import { requester, type RequestOptions, type TokenSource } from "./http.ts";
import { parseJson } from "./json.ts";
import { follow, type StreamOptions } from "./stream.ts";
import type { AgentList, Answer, ConversationList, History, TurnEvent, TurnRequest } from "./types.ts";

export interface ClientOptions {
  /** The Worker's address. The default is this page's origin. */
  baseUrl?: string;
  token?: TokenSource;
}

export type Client = ReturnType<typeof createClient>;

/** An id for a conversation or a request. Unlike `crypto.randomUUID`, it works on plain HTTP too. */
export const randomId = (): string =>
  Array.from(crypto.getRandomValues(new Uint32Array(4)), (word) => word.toString(36)).join("");

/** The HTTP API, a method for each route. */
export function createClient({ baseUrl = "", token }: ClientOptions = {}) {
  const request = requester(baseUrl, token);
  const json = async <T>(path: string, options?: RequestOptions): Promise<T> =>
    parseJson(await (await request(path, options)).text());
  const at = (id: string, ...rest: string[]) =>
    `/v1/conversations/${[id, ...rest].map(encodeURIComponent).join("/")}`;

  return {
    request,
    json,
    /** Starts a turn. However often it must be sent, it starts one. */
    send: (id: string, body: TurnRequest, options: StreamOptions & { idempotencyKey?: string } = {}) =>
      follow(request, at(id, "turns"), undefined, options, {
        path: at(id, "turns"),
        body,
        headers: { "idempotency-key": options.idempotencyKey ?? randomId() },
      }),
    events: (id: string, turnId: string, options: StreamOptions = {}) =>
      follow(request, at(id, "turns"), turnId, options),
    answer: (id: string, turnId: string, answers: Answer[], options: StreamOptions = {}) =>
      follow(request, at(id, "turns"), turnId, options, {
        path: at(id, "turns", turnId, "answers"),
        body: { answers },
      }),
    cancel: (id: string, turnId: string) =>
      json<TurnEvent>(at(id, "turns", turnId, "cancel"), { method: "POST" }),
    history: (id: string, query?: { limit?: number; before?: string | null; branch?: string }) =>
      json<History>(at(id), { query }),
    rename: async (id: string, title: string) =>
      void (await request(at(id), { method: "PATCH", body: { title } })),
    delete: async (id: string) => void (await request(at(id), { method: "DELETE" })),
    file: async (id: string, fileId: string) => (await request(at(id, "files", fileId))).blob(),
    conversations: (query?: { limit?: number; cursor?: string | null }) =>
      json<ConversationList>("/v1/conversations", { query }),
    agents: () => json<AgentList>("/v1/agents"),
  };
}
