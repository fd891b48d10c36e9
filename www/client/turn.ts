import type {
  EarlierRun,
  ErrorDetail,
  HistoryTurn,
  Need,
  Runs,
  Status,
  ToolStatus,
  TurnEvent,
  TurnRequest,
  Usage,
} from "./types.ts";

export type Input = TurnRequest["input"];

export interface TextPart {
  type: "text" | "reasoning" | "refusal";
  item_id: string;
  text: string;
  phase?: "commentary" | null;
}

export interface ToolPart {
  type: "tool";
  call_id: string;
  name: string;
  label?: string | null;
  runs: Runs;
  /** The arguments as far as they have streamed. */
  partial: string;
  arguments?: unknown;
  progress?: string;
  /** Set while the turn waits for this call. */
  needs?: Need;
  /** While `needs` is set, this tells of an earlier run of the same tool with the same arguments. */
  ran_before?: EarlierRun | null;
  approved?: boolean;
  /** Set once the call is over. */
  status?: ToolStatus;
  output?: unknown;
  /** True if the call did not run, because its result is on record from a turn that this one replaced. */
  recorded?: boolean;
}

export type Part = TextPart | ToolPart | Extract<TurnEvent, { type: "citation" | "file" | "notice" }>;

/** A user's message and the reply to it. */
export interface Turn {
  /** Empty until the server has accepted the turn. */
  turn_id: string;
  parent: string | null;
  input: Input;
  status: Status;
  parts: Part[];
  /** Every version of this turn, oldest first. */
  siblings: string[];
  reason?: string | null;
  error?: ErrorDetail | null;
  output_text?: string;
  output_json?: unknown;
  usage?: Usage;
  erased?: boolean;
  last_event_id?: string | null;
  /** Where in `parts` the current step begins. */
  stepStart?: number;
}

export const isOpen = (turn?: Turn): boolean => turn?.status === "running" || turn?.status === "waiting";

/** A notice that the model is slow, or is being asked again, is out of date as soon as anything else happens. */
function withoutPassingNotice(turn: Turn): Turn {
  const last = turn.parts.at(-1);
  const isPassing =
    last?.type === "notice" && (last.code === "provider_retry" || last.code === "provider_slow");
  return isPassing ? { ...turn, parts: turn.parts.slice(0, -1) } : turn;
}

/** The turn after one more event. Parts that did not change keep their identity. */
export function applyEvent(before: Turn, event: TurnEvent): Turn {
  const turn = withoutPassingNotice(before);
  const { parts } = turn;
  const add = (part: Part): Turn => ({ ...turn, parts: [...parts, part] });
  const mapTools = (change: (part: ToolPart) => Partial<ToolPart> | false): Part[] =>
    parts.map((part) => {
      const changed = part.type === "tool" && change(part);
      return changed ? ({ ...part, ...changed } as ToolPart) : part;
    });
  const setTool = (id: string, change: (part: ToolPart) => Partial<ToolPart>): Turn => ({
    ...turn,
    status: "running",
    parts: mapTools((part) => part.call_id === id && change(part)),
  });

  switch (event.type) {
    case "turn.started": {
      const { turn_id, parent = null, input } = event;
      return { ...turn, turn_id, parent, input, siblings: [...new Set([...turn.siblings, turn_id])] };
    }
    case "step.started":
      return { ...turn, status: "running", stepStart: parts.length };
    case "step.discarded":
      return { ...turn, parts: parts.filter((part, at) => at < turn.stepStart! || part.type === "notice") };
    case "text.delta":
    case "reasoning.delta":
    case "refusal.delta": {
      const { delta, ...rest } = event;
      const type = event.type.split(".")[0] as TextPart["type"];
      const at = parts.findLastIndex((part) => part.type === type && part.item_id === event.item_id);
      if (at < 0) return add({ ...rest, type, text: delta });
      const part = parts[at] as TextPart;
      return { ...turn, parts: parts.with(at, { ...part, text: part.text + delta }) };
    }
    case "citation":
    case "file":
    case "notice":
      return add(event);
    case "tool.started":
      return add({ ...event, type: "tool", partial: "" });
    case "tool.arguments.delta":
      return setTool(event.call_id, (part) => ({ partial: part.partial + event.delta }));
    case "tool.progress":
      return setTool(event.call_id, () => ({ progress: event.status }));
    case "tool.called":
      return setTool(event.call_id, () => ({ arguments: event.arguments }));
    case "tool.answered":
      return setTool(event.call_id, () => ({ needs: undefined, approved: event.approved }));
    case "tool.result": {
      const { status, output, recorded } = event;
      return setTool(event.call_id, () => ({ needs: undefined, status, output, recorded }));
    }
    case "turn.waiting":
      return {
        ...turn,
        status: "waiting",
        parts: mapTools((part) => {
          const waiting = event.calls.find((call) => call.call_id === part.call_id);
          return { needs: waiting?.needs, ran_before: waiting?.ran_before };
        }),
      };
    case "turn.ended": {
      const { type: _, ...ending } = event;
      return { ...turn, ...ending, parts: mapTools((part) => !!part.needs && { needs: undefined }) };
    }
    default:
      return turn;
  }
}

export function fromHistory({ events, ...turn }: HistoryTurn): Turn {
  const start: Turn = { ...turn, parent: turn.parent ?? null, parts: [] };
  return { ...events.reduce(applyEvent, start), status: turn.status };
}
