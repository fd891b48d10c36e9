// What the provider can be asked to say. A prompt carries a cue that names the script and the turn.
import { fileURLToPath } from "node:url";

export type Script = {
  deltas: number;
  gapMs?: number;
  /** The provider falls silent for `ms` after every `every` deltas. */
  stall?: { every: number; ms: number };
  /** After its deltas, the response stays open until it is released: in silence, or with a slow drip. */
  hold?: "silent" | "drip";
  toolRounds?: number;
};

export const SCRIPTS = {
  short: { deltas: 20 },
  opening: { deltas: 2, gapMs: 20 },
  paced: { deltas: 500, gapMs: 10 },
  burst: { deltas: 2000 },
  steady: { deltas: 150, gapMs: 10 },
  stall: { deltas: 50, gapMs: 10, stall: { every: 12, ms: 200 } },
  tools: { deltas: 20, toolRounds: 3 },
  tool: { deltas: 2, gapMs: 20, toolRounds: 1 },
  held: { deltas: 2000, hold: "silent" },
  drip: { deltas: 200, hold: "drip" },
  warm: { deltas: 100, gapMs: 1 },
} satisfies Record<string, Script>;

export type ScriptName = keyof typeof SCRIPTS | "recording";
export type Cue = { script: ScriptName; turn: string; round: number };

export const PARALLEL_CALLS = 3;

export const RECORDING = fileURLToPath(
  new URL(
    "../../../shared/recordings/pydantic-ai/openai/responses/openai_responses_thinking_with_code_execution_tool_stream.0.sse",
    import.meta.url,
  ),
);

export const writeCue = ({ script, turn, round }: Cue): string => `<cue ${script} ${turn} ${round}>`;

/** The newest cue in a request. Tool outputs repeat the cue, so a chained request has one too. */
export function readCue(body: string): Cue {
  const start = body.lastIndexOf("<cue ");
  if (start < 0) throw new Error("the request holds no cue");
  const [, script, turn, round] = body.slice(start, body.indexOf(">", start)).split(" ");
  return { script: script as ScriptName, turn, round: Number(round) };
}
