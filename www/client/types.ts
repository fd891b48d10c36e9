// Generated from docs/openapi.json by scripts/generate-types.ts. Do not edit.

/**
 * An authority may answer for a call. The operator outranks the user.
 */
export type Authority = "user" | "operator";
export type ToolStatus =
  "ok" | "error" | "invalid_arguments" | "timeout" | "denied" | "cancelled" | "unknown";
export type Verdict = "pass" | "fail" | "inconclusive";
/**
 * One line of compare's reply: `started`, a `case` for each, then `summary`.
 */
export type CompareLine =
  | {
      type: "started";
      a: string;
      b: string;
      cases: number;
    }
  | {
      type: "case";
      line: number;
      name: string;
      /**
       * This is empty if both agents did the same.
       */
      differences: string[];
      a: TurnResult[];
      b: TurnResult[];
    }
  | {
      type: "summary";
      cases: number;
      different: number;
      a: Totals;
      b: Totals;
    };
/**
 * `running` and `waiting` appear only in history and traces.
 */
export type Status = "running" | "waiting" | "completed" | "incomplete" | "refused" | "cancelled" | "failed";
/**
 * The policies are ordered from the widest to the narrowest.
 */
export type Policy = "allow" | "ask" | "review" | "deny";
export type ErrorCode =
  | "invalid_request"
  | "unknown_agent"
  | "unauthorized"
  | "forbidden"
  | "origin_not_allowed"
  | "not_found"
  | "method_not_allowed"
  | "turn_in_progress"
  | "conversation_changed"
  | "conversation_deleted"
  | "agent_mismatch"
  | "call_not_waiting"
  | "turn_erased"
  | "too_large"
  | "idempotency_mismatch"
  | "rate_limited"
  | "budget_exceeded"
  | "too_many_subscribers"
  | "invalid_configuration"
  | "unavailable"
  | "agent_disabled"
  | "upstream_error"
  | "upstream_disconnected"
  | "upstream_timeout"
  | "upstream_rate_limited"
  | "upstream_auth"
  | "upstream_rejected"
  | "upstream_invalid"
  | "quota_exceeded"
  | "input_rejected"
  | "policy_violation"
  | "context_overflow"
  | "context_lost"
  | "output_invalid"
  | "turn_timeout"
  | "turn_crashed";
export type PartKind = "text" | "image" | "file";
export type TurnEvent =
  | {
      type: "turn.started";
      turn_id: string;
      conversation_id: string;
      parent: string | null;
      input: string | InputPart[];
    }
  | {
      type: "step.started";
      step: number;
    }
  | {
      type: "text.delta";
      item_id: string;
      delta: string;
      phase?: Phase | null;
    }
  | {
      type: "reasoning.delta";
      item_id: string;
      delta: string;
    }
  | {
      type: "refusal.delta";
      item_id: string;
      delta: string;
    }
  | {
      type: "citation";
      item_id: string;
      url?: string | null;
      title?: string | null;
      filename?: string | null;
    }
  | {
      type: "file";
      item_id: string;
      file_id: string;
      filename: string;
      media_type: string;
      bytes: number;
    }
  | {
      type: "tool.started";
      call_id: string;
      name: string;
      label?: string | null;
      runs: Runs;
    }
  | {
      type: "tool.arguments.delta";
      call_id: string;
      delta: string;
    }
  | {
      type: "tool.progress";
      call_id: string;
      status: string;
    }
  | {
      type: "tool.called";
      call_id: string;
      name: string;
      arguments: unknown;
    }
  | {
      type: "tool.answered";
      call_id: string;
      approved: boolean;
      by: Authority;
    }
  | {
      type: "tool.result";
      call_id: string;
      status: ToolStatus;
      output?: unknown;
      /**
       * The call did not run. This is the result of the same call in an answer that this turn replaces.
       */
      recorded?: boolean;
    }
  | {
      type: "step.finished";
      step: number;
      status: Status;
      usage: Usage;
    }
  /**
   * Drop all but notices since this step's `step.started`: it is being tried again.
   */
  | {
      type: "step.discarded";
      step: number;
    }
  | {
      type: "notice";
      code: NoticeCode;
      message: string;
    }
  | {
      type: "turn.waiting";
      turn_id: string;
      expires_at: number;
      calls: WaitingCall[];
    }
  | {
      type: "turn.ended";
      turn_id: string;
      status: Status;
      /**
       * A turn that is cancelled or incomplete says why.
       */
      reason?: string | null;
      error?: ErrorDetail | null;
      output_text: string;
      output_json?: unknown;
      usage: Usage;
    };
export type Phase = "commentary";
export type Runs = "server" | "client" | "provider";
export type NoticeCode =
  | "context_rebuilt"
  | "context_repaired"
  | "context_compacted"
  | "provider_fallback"
  | "provider_retry"
  | "provider_slow"
  | "file_unavailable";
export type Need = "approval" | "review" | "output";
export type IdentityKind = "user" | "visitor";
/**
 * Why a request was sent.
 */
export type Purpose = "step" | "retry" | "rebuild" | "repair" | "fallback" | "recovery" | "summary" | "probe";

export interface AgentCard {
  name: string;
  label: string;
  description?: string | null;
  starters: string[];
}
export interface AgentList {
  agents: AgentCard[];
  /**
   * A banner for the chat to show.
   */
  notice?: string | null;
}
/**
 * An answer has exactly one of `approved`, `output` and `error`.
 */
export interface Answer {
  call_id: string;
  approved?: boolean | null;
  reason?: string | null;
  output?: unknown;
  error?: string | null;
}
export interface AnswersRequest {
  answers: Answer[];
  /**
   * This names who decided, for the record. Only the operator's route takes it.
   */
  reviewer?: string | null;
}
export interface CallTrace {
  call_id: string;
  name: string;
  step: number;
  started_at: number | null;
  duration_ms: number | null;
  status: ToolStatus | null;
  /**
   * What the model was told of a call that did not succeed.
   */
  explanation: string | null;
  decisions: Decision[];
}
export interface Decision {
  by: Authority;
  reviewer: string | null;
  approved: boolean;
  reason: string | null;
  at: number;
}
export interface Check {
  name: string;
  verdict: Verdict;
  evidence: string;
  /**
   * The setting that helps.
   */
  advice?: string | null;
}
export interface TurnResult {
  status: Status;
  /**
   * Why it is incomplete, or the error's code.
   */
  reason: string | null;
  /**
   * The provider's words, or how the answer misses the schema.
   */
  detail: string | null;
  output_text: string;
  output_json: unknown;
  calls: Intent[];
  usage: Usage;
  duration_ms: number;
}
export interface Intent {
  name: string;
  arguments: unknown;
}
export interface Usage {
  input_tokens: number;
  output_tokens: number;
  total_tokens: number;
  cached_tokens: number;
  reasoning_tokens: number;
  /**
   * Some of it was counted by Baton, because the provider did not report it.
   */
  estimated?: boolean;
}
export interface Totals {
  usage: Usage;
  duration_ms: number;
}
export interface ConfigReport {
  problems: string[];
  /**
   * Each agent is shown as it is in force, with defaults filled in and without secrets.
   */
  agents: {
    [k: string]: unknown;
  };
  tools: {
    [k: string]: unknown;
  };
  providers: {
    [k: string]: unknown;
  };
  settings: {
    [k: string]: unknown;
  };
}
export interface ConversationList {
  conversations: ConversationSummary[];
  next_cursor: string | null;
}
export interface ConversationSummary {
  id: string;
  agent: string;
  title: string | null;
  created_at: number;
  updated_at: number;
}
/**
 * A conversation's own instructions and tool policy. Each `PUT` replaces both.
 */
export interface ConversationSettings {
  /**
   * This is needed only if the conversation is new and there are several agents.
   */
  agent?: string | null;
  /**
   * These are added after the agent's instructions.
   */
  instructions?: string | null;
  /**
   * These may narrow the agent's policy, never widen it.
   */
  tools?: {
    [k: string]: Policy;
  };
}
export interface DoctorReport {
  agent: string;
  provider: string;
  api: string;
  model: string;
  /**
   * No check failed.
   */
  ok: boolean;
  checks: Check[];
}
export interface DoctorRequest {
  /**
   * This may be left out if there is only one agent.
   *
   * @default null
   */
  agent?: string | null;
}
/**
 * The same call, with the same arguments, already ran in this conversation, or may have.
 */
export interface EarlierRun {
  at: number;
  status: ToolStatus;
}
export interface Erasure {
  conversations: number;
  /**
   * If false, ask again: one request erases a bounded number of conversations.
   */
  done: boolean;
}
export interface ErrorDetail {
  code: ErrorCode;
  /**
   * The message is safe to show to the user.
   */
  message: string;
  retryable: boolean;
  request_id: string;
}
export interface ErrorReply {
  error: ErrorDetail;
}
export interface Health {
  ok: boolean;
  problems: string[];
  /**
   * These are likely mistakes. They fail `baton check`, but the Worker goes on serving users.
   */
  warnings?: string[];
}
export interface History {
  id: string;
  agent: string;
  title: string | null;
  created_at: number;
  updated_at: number;
  /**
   * The oldest turn comes first.
   */
  turns: HistoryTurn[];
  /**
   * The `before` parameter for the page of older turns.
   */
  before: string | null;
}
export interface HistoryTurn {
  turn_id: string;
  parent: string | null;
  started_at: number;
  status: Status;
  input: string | InputPart[];
  /**
   * The client gave the user's message this id, as `useChat` does.
   */
  message_id?: string | null;
  output_text: string;
  /**
   * Deltas are joined, and discarded steps and answered waits are left out.
   */
  events: TurnEvent[];
  last_event_id: string | null;
  /**
   * Every turn with this parent, oldest first, this one included.
   */
  siblings: string[];
  erased?: boolean;
}
/**
 * A text part has `text`. An image or a file has `url` (https, or base64 data) or `file_id`.
 */
export interface InputPart {
  type: PartKind;
  text?: string | null;
  url?: string | null;
  file_id?: string | null;
  filename?: string | null;
  media_type?: string | null;
  bytes?: number | null;
}
export interface WaitingCall {
  call_id: string;
  name: string;
  arguments: unknown;
  needs: Need;
  ran_before?: EarlierRun | null;
}
export interface Identity {
  kind: IdentityKind;
  /**
   * This is the token's `iss`, or empty if it has none.
   */
  issuer: string;
  subject: string;
}
export interface PointerList {
  pointers: PointerSummary[];
  next_cursor: string | null;
}
export interface PointerSummary {
  revision: number;
  user: Identity;
  conversation_id: string;
  agent: string;
  response_id: string | null;
  created_at: number;
  updated_at: number;
}
/**
 * The record that is published to KV.
 */
export interface PointerRecord {
  format: number;
  revision: number;
  user: Identity;
  conversation_id: string;
  agent: string;
  response_id: string | null;
  created_at: number;
  updated_at: number;
  instructions: string;
  tools: {
    [k: string]: Policy;
  };
}
export interface RenameRequest {
  title: string;
}
export interface RequestTrace {
  step: number;
  purpose: Purpose;
  provider: string;
  model: string;
  chained: boolean;
  started_at: number;
  first_token_ms: number | null;
  duration_ms: number | null;
  status: Status;
  /**
   * The provider's reason for an incomplete response.
   */
  reason: string | null;
  response_id: string | null;
  upstream_request_id: string | null;
  /**
   * The provider may be keeping this response.
   */
  stored: boolean;
  item_types: string[];
  usage: Usage;
  error: UpstreamError | null;
}
export interface UpstreamError {
  code: ErrorCode;
  http_status: number | null;
  provider_code: string | null;
  /**
   * The provider's own words. Only the operator sees them, and they are never logged.
   */
  message: string;
}
/**
 * A call that waits for the operator. The review webhook's `data` is one of these.
 */
export interface Review {
  user: Identity;
  conversation_id: string;
  turn_id: string;
  agent: string;
  call_id: string;
  name: string;
  arguments: unknown;
  expires_at: number;
  ran_before?: EarlierRun | null;
}
export interface ReviewList {
  reviews: Review[];
  next_cursor: string | null;
}
export interface Trace {
  turn_id: string;
  agent: string;
  /**
   * The `request_id` of the turn's log lines and error.
   */
  request_id: string;
  status: Status;
  /**
   * The response that the next turn would chain from.
   */
  response_id: string | null;
  usage: Usage;
  started_at: number;
  ended_at: number | null;
  /**
   * A turn that is cancelled or incomplete says why.
   */
  reason: string | null;
  error: ErrorDetail | null;
  recoveries: number;
  disconnects: number;
  /**
   * There is one for each request to a provider: a retry or a repair repeats its `step`.
   */
  requests: RequestTrace[];
  calls: CallTrace[];
}
export interface TurnRequest {
  input: string | InputPart[];
  agent?: string | null;
  /**
   * The turn that the client believes is the last; null for none.
   */
  after?: string | null;
  /**
   * The turn to branch from; null for the start.
   */
  parent?: string | null;
  /**
   * This describes the page. The model sees it; the chat does not show it.
   */
  context?: unknown;
  /**
   * The user's IANA time zone.
   */
  timezone?: string | null;
}
export interface UsageReport {
  rows: UsageRow[];
  next_cursor: string | null;
}
export interface UsageRow {
  /**
   * `YYYY-MM-DD`, in UTC.
   */
  day: string;
  agent: string;
  /**
   * This is null for what erased users spent.
   */
  user: Identity | null;
  turns: number;
  usage: Usage;
}
export interface UseChatMessages {
  /**
   * The AI SDK's `UIMessage`s, oldest first.
   */
  messages: unknown[];
  before: string | null;
}
export interface UseChatRequest {
  /**
   * The conversation's id.
   */
  id: string;
  messages: {
    /**
     * @default ""
     */
    id?: string;
    role: string;
    parts: unknown;
  }[];
  /**
   * This is `submit-message` or `regenerate-message`.
   *
   * @default null
   */
  trigger?: string | null;
  /**
   * This names the message that the user edited.
   *
   * @default null
   */
  messageId?: string | null;
  /**
   * @default null
   */
  context?: unknown;
  /**
   * @default null
   */
  timezone?: string | null;
  /**
   * For `ai` 7: a step that is tried again is taken back with `reset-step`.
   *
   * @default false
   */
  resetStep?: boolean;
}
export interface VisitorToken {
  token: string;
  expires_at: number;
}
