import { ChevronRight, Sparkles, Wrench, type IconNode } from "lucide";
import type { ComponentChildren } from "preact";
import type { CallTrace, RequestTrace, Trace } from "../client/index.ts";
import { Icon } from "../shared/controls.tsx";
import { moment } from "../shared/format.ts";
import { Badge, count, duration, Facts, id, toneOf } from "./parts.tsx";

interface Span {
  icon: IconNode;
  name: string;
  status: string;
  start?: number | null;
  length?: number | null;
  firstToken?: number | null;
  facts: Record<string, ComponentChildren>;
}

function requestSpan(request: RequestTrace): Span {
  const { usage, error, purpose } = request;
  return {
    icon: Sparkles,
    name: `Step ${request.step}${purpose === "step" ? "" : ` (${purpose})`}`,
    status: request.status,
    start: request.started_at,
    length: request.duration_ms,
    firstToken: request.first_token_ms,
    facts: {
      Model: `${request.model} at ${request.provider}`,
      Sent: request.chained ? "New Items, after the pointer" : "The whole transcript",
      "First token": request.first_token_ms != null && duration(request.first_token_ms),
      "Tokens in": `${count(usage.input_tokens)} (${count(usage.cached_tokens)} cached)`,
      "Tokens out": `${count(usage.output_tokens)} (${count(usage.reasoning_tokens)} reasoning)`,
      Items: request.item_types.join(", "),
      "Response id": id(request.response_id),
      "Provider's request id": id(request.upstream_request_id),
      Reason: request.reason,
      Error:
        error &&
        [error.http_status, error.provider_code ?? error.code, error.message].filter(Boolean).join(" · "),
    },
  };
}

function callSpan(call: CallTrace): Span {
  const decisions = call.decisions.map(
    ({ approved, reviewer, by, at, reason }) =>
      `${approved ? "Approved" : "Denied"} by ${reviewer ?? `the ${by}`}, ${moment(at)}${reason ? `: ${reason}` : ""}`,
  );
  return {
    icon: Wrench,
    name: call.name,
    status: call.status ?? (call.started_at ? "running" : "waiting"),
    start: call.started_at,
    length: call.duration_ms,
    facts: {
      "Call id": id(call.call_id),
      "Told to the model": call.explanation,
      Decisions: decisions.join("\n"),
    },
  };
}

/** Each request to the provider, with the calls that it made, on the turn's time line. */
export function Waterfall({ trace }: { trace: Trace }) {
  const steps = [...new Set([...trace.requests, ...trace.calls].map(({ step }) => step))];
  const spans = steps.flatMap((step) => [
    ...trace.requests.filter((request) => request.step === step).map(requestSpan),
    ...trace.calls.filter((call) => call.step === step).map(callSpan),
  ]);
  const ends = spans.map(({ start, length }) => (start ?? 0) + (length ?? 0));
  const end = Math.max(trace.ended_at ?? Date.now(), ...ends);
  const total = Math.max(end - trace.started_at, 1);
  const share = (ms: number, of = total) => `${(100 * ms) / of}%`;

  function bar({ start, length, firstToken, icon, status }: Span) {
    if (start == null) return null;
    const width = length ?? end - start;
    const tone = toneOf(status);
    const style = {
      left: share(start - trace.started_at),
      width: share(width),
      "--waited": share(firstToken ?? 0, width || 1),
    };
    return <span class={`bar ${tone === "good" && icon === Sparkles ? "info" : tone}`} style={style} />;
  }

  return (
    <section class="card waterfall" aria-label="Waterfall">
      <div class="span axis">
        <h2>Steps and tools</h2>
        <span class="track" aria-hidden="true">
          <span>0</span>
          <span>{duration(Math.round(total / 2))}</span>
          <span>{duration(total)}</span>
        </span>
      </div>
      {spans.map((span, at) => (
        <details key={at}>
          <summary class="span">
            <span class={span.icon === Wrench ? "span-name call" : "span-name"}>
              <Icon of={ChevronRight} />
              <Icon of={span.icon} />
              <span>{span.name}</span>
            </span>
            <span class="track">{bar(span)}</span>
            <span class="span-end">
              {toneOf(span.status) === "good" && span.length != null ? (
                duration(span.length)
              ) : (
                <Badge status={span.status} />
              )}
            </span>
          </summary>
          <Facts of={{ Took: span.length != null && duration(span.length), ...span.facts }} />
        </details>
      ))}
    </section>
  );
}
