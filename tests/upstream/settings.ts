import type { Vendor } from "./dialects.ts";
import type { Responder } from "./script.ts";

/** Ways in which servers that call themselves compatible are not. */
export const DEFECTS = [
  "ignores-previous-response-id",
  "rejects-previous-response-id",
  "ignores-instructions",
  "drops-chained-instructions",
  "loses-call-in-output",
  "loses-call-in-stream",
  "refuses-tool-outputs",
  "ignores-text-format",
  "hides-truncation",
  "no-terminal-event",
  "no-usage",
  "no-request-id",
  "rejects-hosted-tools",
  "weak-model",
] as const;

export type Defect = (typeof DEFECTS)[number];

/** Read on every request, so a test may change them at any time. */
export interface Settings {
  /** The keys that are accepted. Default: any, or none. */
  keys?: string[];
  /** In tokens, of four characters each. Default: no limit. */
  contextWindow?: number;
  /** Forces `store: false`. */
  zeroRetention?: boolean;
  /** Background responses can then only be polled. */
  refuseResume?: boolean;
  /** A resumed stream then ignores `starting_after`. */
  resumeFromStart?: boolean;
  /** Answers each DELETE with 503. */
  refuseDeletes?: boolean;
  /** Where Chat Completions puts reasoning. Default: `reasoning_content`. */
  reasoningDialect?: "reasoning_content" | "reasoning" | "reasoning_details" | "content_parts" | "none";
  /** The simulator then refuses and answers as this vendor does. Set it at the start. */
  dialect?: Vendor;
  defects?: Defect[];
  /** Answers whenever the queue is empty. */
  respond?: Responder;
  /** False keeps no requests, for long runs. */
  record?: boolean;
}

export function has(settings: Settings, defect: Defect): boolean {
  return settings.defects?.includes(defect) ?? false;
}
