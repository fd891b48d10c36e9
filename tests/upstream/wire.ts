// What travels on the wire, typed only as far as the simulator reads it.
import type { Fields, Item, Schema, Tool } from "../../cli/demo/wire.ts";

export { isInstruction, MISSING_MODEL, newId, textOf } from "../../cli/demo/wire.ts";
export type { Fields, Item, Schema, Tool };

export interface ChatMessage extends Item {
  tool_call_id?: string;
  reasoning_content?: string | null;
  tool_calls?: {
    id: string;
    function: { name: string; arguments: string };
    extra_content?: { google?: { thought_signature?: string } };
  }[];
}

/** The request body of either API. */
export interface Body extends Fields {
  model?: string;
  stream?: boolean;
  tools?: Tool[];
  input?: string | Item[];
  instructions?: string | null;
  previous_response_id?: string | null;
  store?: boolean | null;
  background?: boolean;
  max_output_tokens?: number | null;
  text?: { format?: { type: string; schema?: Schema } };
  messages?: ChatMessage[];
  max_tokens?: number;
  max_completion_tokens?: number;
  response_format?: { type: string; json_schema?: { schema?: Schema } };
  stream_options?: { include_usage?: boolean; include_obfuscation?: boolean };
}

export interface ErrorBody {
  message?: string;
  type?: string;
  param?: string | null;
  code?: string | null;
}

export function errorBody(error: ErrorBody = {}): Required<ErrorBody> {
  const { message = "The server had an error.", type = "server_error", param = null, code = null } = error;
  return { message, type, param, code };
}

/** Thrown to refuse a request. */
export class ApiError extends Error {
  status: number;
  body: Required<ErrorBody>;

  constructor(status: number, message: string, details: ErrorBody = {}) {
    super(message);
    this.status = status;
    this.body = errorBody({ message, type: "invalid_request_error", ...details });
  }
}

/** Its message is the whole body of the reply, because other vendors do not use OpenAI's envelope. */
export class VendorError extends ApiError {
  constructor(status: number, body: unknown) {
    super(status, JSON.stringify(body) ?? "");
  }
}

export function unixTime(): number {
  return Math.floor(Date.now() / 1000);
}
