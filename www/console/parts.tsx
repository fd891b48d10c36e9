import { CircleAlert, LoaderCircle } from "lucide";
import type { ComponentChildren } from "preact";
import { Callout, Icon, type Tone } from "../shared/controls.tsx";
import { inWords } from "../shared/format.ts";
import type { Loaded } from "../shared/loading.ts";

export const count = (value: number): string => value.toLocaleString();

export function duration(ms: number): string {
  if (ms < 1000) return `${ms} ms`;
  return ms < 120_000 ? `${(ms / 1000).toFixed(2)} s` : `${Math.round(ms / 60_000)} min`;
}

const TONES: Record<string, Tone> = {
  completed: "good",
  ok: "good",
  pass: "good",
  same: "good",
  running: "info",
  waiting: "info",
  refused: "warn",
  incomplete: "warn",
  inconclusive: "warn",
  different: "warn",
  timeout: "warn",
  unknown: "warn",
  failed: "bad",
  fail: "bad",
  error: "bad",
  invalid_arguments: "bad",
};

export const toneOf = (status: string): Tone => TONES[status] ?? "plain";

export function Badge({ status }: { status: string }) {
  return <span class={`badge ${toneOf(status)}`}>{status === "ok" ? "OK" : inWords(status)}</span>;
}

export function Heading(props: { title: string; about: ComponentChildren; children?: ComponentChildren }) {
  return (
    <div class="heading">
      <div>
        <h1 dir="auto">{props.title}</h1>
        <p class="muted">{props.about}</p>
      </div>
      {props.children}
    </div>
  );
}

export function Problem({ error }: { error?: Pick<Error, "message"> }) {
  if (!error) return null;
  return (
    <Callout tone="bad" icon={CircleAlert} role="alert">
      {error.message}
    </Callout>
  );
}

export function Busy({ children }: { children: string }) {
  return (
    <p class="busy muted" role="status">
      <Icon of={LoaderCircle} spin />
      {children}
    </p>
  );
}

/** Shows what was loaded, or why not. */
export function Show<T>({
  of,
  children,
}: {
  of: Loaded<T>;
  children: (value: NonNullable<T>) => ComponentChildren;
}) {
  if (of.error) return <Problem error={of.error} />;
  return of.value == null ? <Busy>Loading</Busy> : <>{children(of.value)}</>;
}

interface TableProps {
  label: string;
  /** A name that begins with `#` is a column of numbers. */
  columns: string[];
  rows: ComponentChildren[][];
  empty?: string;
}

export function Table({ label, columns, rows, empty }: TableProps) {
  if (!rows.length && empty) return <p class="card empty">{empty}</p>;
  const kind = (at: number) => (columns[at].startsWith("#") ? "number" : undefined);
  return (
    <div class="card table" role="region" aria-label={label} tabindex={0}>
      <table>
        <thead>
          <tr>
            {columns.map((name, at) => (
              <th key={at} class={kind(at)}>
                {name.replace("#", "")}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((cells, row) => (
            <tr key={row}>
              {cells.map((cell, at) => (
                <td key={at} class={kind(at)}>
                  {cell}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** Names and values. One with no value is left out. */
export function Facts({
  of,
  class: kind = "arguments",
}: {
  of: Record<string, ComponentChildren>;
  class?: string;
}) {
  const known = Object.entries(of).filter(([, value]) => value != null && value !== "" && value !== false);
  return (
    <dl class={kind}>
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export const id = (text?: string | null) => text && <code>{text}</code>;

export function More({ list }: { list: { value?: { more: boolean }; showMore: () => void } }) {
  if (!list.value?.more) return null;
  return (
    <button type="button" class="button more" onClick={list.showMore}>
      Show more
    </button>
  );
}

interface AgentSelectProps {
  label: string;
  name: string;
  agents: string[];
  initial?: number;
}

export function AgentSelect({ label, name, agents, initial = 0 }: AgentSelectProps) {
  return (
    <label>
      {label}
      <select class="field" name={name}>
        {agents.map((agent, at) => (
          <option key={agent} value={agent} selected={at === initial}>
            {agent}
          </option>
        ))}
      </select>
    </label>
  );
}

/** A submit handler that gets the form's fields, trimmed. */
export function withFields(submit: (fields: Record<string, string>) => unknown) {
  return (event: SubmitEvent) => {
    event.preventDefault();
    const fields = [...new FormData(event.currentTarget as HTMLFormElement, event.submitter)];
    submit(Object.fromEntries(fields.map(([name, value]) => [name, `${value}`.trim()])));
  };
}
