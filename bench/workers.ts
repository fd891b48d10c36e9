// Everything that is measured: what runs in workerd, and how a browser talks to it.
import { CODE_INTERPRETER, INSTRUCTIONS, LOOKUP, MODEL } from "./agent.ts";
import { agentSocketChat } from "./clients/agent-socket.ts";
import { batonChat } from "./clients/baton.ts";
import { relayChat, responsesChat } from "./clients/chained.ts";
import type { Address, Chat } from "./clients/chat.ts";
import { AUTH_SECRET } from "./clients/token.ts";
import { useChat } from "./clients/use-chat.ts";

export type Deployment = {
  /** A file in peers/, or Baton's build. */
  source: string;
  vars(lookupUrl: string): Record<string, string | object>;
  /** Durable Object classes, by binding. */
  objects?: Record<string, string>;
  kv?: string[];
  rateLimiters?: string[];
};

export type Worker = {
  label: string;
  /** Absent for the baseline, which reads the provider with nothing in between. */
  deployment?: Deployment;
  chat(address: Address): Chat;
};

const peer = (source: string): Deployment => ({ source, vars: (url) => ({ LOOKUP_URL: url }) });

// Admitting visitors turns budgets on. They are raised so that no run is long enough to be refused.
const budget = { user_daily_tokens: 1_000_000_000, daily_tokens: 4_000_000_000 };
const agent = { model: MODEL, instructions: INSTRUCTIONS, visitors: true, budget };
const baton: Deployment = {
  source: "baton",
  vars: (url) => ({
    AUTH_SECRET,
    AGENT_PLAIN: agent,
    AGENT_TOOLS: { ...agent, tools: { lookup: "allow" } },
    AGENT_HOSTED: { ...agent, tools: { code_interpreter: "allow" } },
    TOOL_LOOKUP: { description: LOOKUP.description, parameters: LOOKUP.parameters, http: { url } },
    TOOL_CODE_INTERPRETER: { hosted: CODE_INTERPRETER },
  }),
  objects: { CONVERSATIONS: "Conversation", LEDGERS: "Ledger" },
  kv: ["POINTERS"],
  rateLimiters: ["USER_RATE_LIMIT", "ADDRESS_RATE_LIMIT"],
};

const workers = {
  direct: { label: "Provider, read directly", chat: responsesChat },
  pipe: { label: "Byte pipe", deployment: peer("pipe"), chat: responsesChat },
  "durable-pipe": {
    label: "Durable pipe",
    deployment: {
      ...peer("durable-pipe"),
      objects: { OBJECTS: "DurablePipe" },
      kv: ["POINTERS"],
      rateLimiters: ["USER_RATE_LIMIT"],
    },
    chat: responsesChat,
  },
  baton: { label: "Baton", deployment: baton, chat: (to) => batonChat(to, "events") },
  "baton-json": { label: "Baton, JSON", deployment: baton, chat: (to) => batonChat(to, "json") },
  "baton-usechat": { label: "Baton, useChat", deployment: baton, chat: (to) => useChat(to, "server") },
  relay: { label: "Relay on openai", deployment: peer("relay"), chat: (to) => relayChat(to, "file_data") },
  "openai-agents": {
    label: "OpenAI Agents SDK",
    deployment: peer("openai-agents"),
    chat: (to) => relayChat(to, "file"),
  },
  "ai-sdk": { label: "Vercel AI SDK", deployment: peer("ai-sdk"), chat: (to) => useChat(to, "browser") },
  "ai-chat": {
    label: "AIChatAgent",
    deployment: { ...peer("ai-chat"), objects: { Chat: "Chat" } },
    chat: agentSocketChat,
  },
} satisfies Record<string, Worker>;

export type WorkerName = keyof typeof workers;
export const WORKERS: Record<WorkerName, Worker> = workers;
export const WORKER_NAMES = Object.keys(workers) as WorkerName[];

export const isBaton = (name: WorkerName): boolean => WORKERS[name].deployment === baton;
