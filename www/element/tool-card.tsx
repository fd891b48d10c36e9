import {
  Ban,
  Check,
  ChevronRight,
  CircleAlert,
  CircleQuestionMark,
  Clock,
  LoaderCircle,
  ShieldQuestionMark,
  type IconNode,
} from "lucide";
import { useState } from "preact/hooks";
import type { Answer, ToolPart, ToolStatus } from "../client/index.ts";
import { parseJson } from "../client/json.ts";
import { Arguments } from "../shared/arguments.tsx";
import { Icon, type Tone } from "../shared/controls.tsx";
import { DecisionButtons } from "../shared/decision.tsx";
import { asText, inWords, isRecord } from "../shared/format.ts";
import { RanBefore } from "../shared/ran-before.tsx";

type Look = [tone: Tone, icon: IconNode, words: string];

const RESULTS: Record<ToolStatus, Look> = {
  ok: ["good", Check, "Done"],
  error: ["bad", CircleAlert, "Failed"],
  invalid_arguments: ["bad", CircleAlert, "Invalid arguments"],
  timeout: ["warn", Clock, "Timed out"],
  denied: ["plain", Ban, "Denied"],
  cancelled: ["plain", Ban, "Cancelled"],
  unknown: ["warn", CircleQuestionMark, "May have run"],
};

/** A recorded result keeps the tone of the earlier run, which may have failed or had no reply. */
function recordedLook(status: ToolStatus): Look {
  const [tone, icon, words] = RESULTS[status] ?? RESULTS.unknown;
  return [tone, icon, `${words} earlier, not run again`];
}

function lookOf(call: ToolPart, open: boolean): Look {
  if (call.status && call.recorded) return recordedLook(call.status);
  if (call.status) return RESULTS[call.status] ?? ["plain", CircleQuestionMark, inWords(call.status)];
  if (!open) return ["plain", Ban, "Not run"];
  if (call.needs === "review") return ["info", Clock, "Waiting for review"];
  return ["plain", LoaderCircle, inWords(call.progress ?? "running")];
}

const gist = (args: unknown): string =>
  Object.values(isRecord(args) ? args : {})
    .filter((value) => typeof value !== "object")
    .join(" · ");

/** Tools often return JSON as text; it reads better laid out. */
function readable(output: unknown): string {
  try {
    return asText(typeof output === "string" && /^[[{]/.test(output) ? parseJson(output) : output);
  } catch {
    return asText(output);
  }
}

interface Props {
  call: ToolPart;
  /** Whether its turn is. */
  open: boolean;
  onAnswer: (answer: Answer) => Promise<void>;
}

function Approval({ call, onAnswer }: Props) {
  const name = call.label ?? inWords(call.name);

  return (
    <div class="approval" role="group" aria-label={`Approval for ${name}`}>
      <div class="approval-head">
        <Icon of={ShieldQuestionMark} />
        <strong>{name}</strong>
        <span class="muted">needs your approval</span>
      </div>
      <Arguments value={call.arguments} />
      <RanBefore earlier={call.ran_before} />
      <div class="buttons">
        <DecisionButtons onDecide={(approved) => onAnswer({ call_id: call.call_id, approved })} />
      </div>
    </div>
  );
}

export function ToolCard(props: Props) {
  const { call, open } = props;
  const [expanded, setExpanded] = useState(false);
  if (call.needs === "approval") return <Approval {...props} />;
  const [tone, icon, words] = lookOf(call, open);
  // The tick says all there is to say of an ordinary success, so only a screen reader gets the word.
  const isPlainSuccess = call.status === "ok" && !call.recorded;
  return (
    <details class={`tool ${tone}`} onToggle={(event) => setExpanded(event.currentTarget.open)}>
      <summary>
        <span class="tool-mark">
          <Icon of={icon} spin={icon === LoaderCircle} />
        </span>
        <span class="tool-name">{call.label ?? inWords(call.name)}</span>
        <span class="tool-gist">{gist(call.arguments)}</span>
        <span class={isPlainSuccess ? "tool-status unseen" : "tool-status"}>{words}</span>
        <Icon of={ChevronRight} />
      </summary>
      {expanded && (
        <div class="tool-body">
          {call.status === "unknown" && <p>It was sent and no reply came. Check before you ask again.</p>}
          <Arguments value={call.arguments ?? call.partial} />
          {call.output !== undefined && (
            <pre class="tool-output" tabindex={0}>
              {readable(call.output)}
            </pre>
          )}
        </div>
      )}
    </details>
  );
}
