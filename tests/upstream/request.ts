import type { IncomingHttpHeaders } from "node:http";
import type { Prompt as DemoPrompt } from "../../cli/demo/wire.ts";
import type { Body, Item } from "./wire.ts";

export interface RecordedRequest {
  method: string;
  /** Without the leading `/v1`. */
  path: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  key: string;
  body: Body;
  /** Chain and input together. Chat messages are given as Responses Items. */
  context: Item[];
  requestId: string;
  responseId?: string;
  status?: number;
  /** Why the simulator refused it. */
  refusal?: string;
  /** Times are `Date.now()`. */
  receivedAt: number;
  /** When the client hung up, if it did so before the reply ended. */
  abortedAt?: number;
  closed: Promise<void>;
}

/** What a model is shown, the same for both APIs. */
export interface Prompt extends DemoPrompt {
  api: "responses" | "chat";
  maxOutputTokens?: number;
}

export type ModelRequest = RecordedRequest & Prompt;
