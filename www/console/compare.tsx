import { useState } from "preact/hooks";
import type { CompareLine, Totals, TurnResult } from "../client/index.ts";
import { parseJson } from "../client/json.ts";
import { lines } from "../client/stream.ts";
import type { ViewProps } from "./admin.ts";
import { AgentSelect, Badge, Busy, count, duration, Heading, Problem, Table, withFields } from "./parts.tsx";

const EXAMPLE = `{"name": "greeting", "input": "Say hello."}`;

const cost = ({ usage, duration_ms }: Totals) =>
  `${count(usage.total_tokens)} tokens, ${duration(duration_ms)}`;

function Results({ turns }: { turns: TurnResult[] }) {
  return turns.map((turn, at) => (
    <div key={at} class="prose">
      {turn.status !== "completed" && (
        <span>
          <Badge status={turn.status} /> {turn.reason} {turn.detail}
        </span>
      )}
      {turn.calls.map((call, index) => (
        <code key={index}>
          {call.name}({JSON.stringify(call.arguments)})
        </code>
      ))}
      <div class="excerpt" tabindex={0}>
        {turn.output_text}
      </div>
      <small class="muted">{cost(turn)}</small>
    </div>
  ));
}

function Report({ report }: { report: CompareLine[] }) {
  const started = report.find((line) => line.type === "started");
  const summary = report.find((line) => line.type === "summary");
  const cases = report.filter((line) => line.type === "case").toSorted((a, b) => a.line - b.line);
  if (!started) return null;
  return (
    <>
      <p role="status">
        {summary
          ? `${summary.different} of ${summary.cases} differ. ${started.a}: ${cost(summary.a)}. ${started.b}: ${cost(summary.b)}.`
          : `${cases.length} of ${started.cases} done.`}
      </p>
      <Table
        label="Results"
        columns={["Case", "Result", `A: ${started.a}`, `B: ${started.b}`]}
        rows={cases.map(({ name, differences, a, b }) => [
          name,
          <div key="result" class="prose">
            <Badge status={differences.length ? "different" : "same"} />
            {differences.join("\n")}
          </div>,
          <Results key="a" turns={a} />,
          <Results key="b" turns={b} />,
        ])}
      />
    </>
  );
}

export function Compare({ client, config }: ViewProps) {
  const [report, setReport] = useState<CompareLine[]>([]);
  const [running, setRunning] = useState(false);
  const [error, setError] = useState<Error>();
  const agents = Object.keys(config.agents);

  async function run({ a, b, cases }: Record<string, string>) {
    const read: CompareLine[] = [];
    setReport([]);
    setError(undefined);
    setRunning(true);
    try {
      const response = await client.request("/v1/admin/compare", { query: { a, b }, body: cases });
      for await (const line of lines(response)) {
        if (line.trim()) read.push(parseJson(line));
        setReport([...read]);
      }
      if (read.at(-1)?.type !== "summary") throw Error("The connection closed before the last case.");
    } catch (failure) {
      setError(failure as Error);
    }
    setRunning(false);
  }

  return (
    <>
      <Heading title="Compare" about="Runs the same cases on two agents, and shows where they differ." />
      <form class="card padded" onSubmit={withFields(run)}>
        <label class="stacked">
          Cases, as JSON Lines
          <textarea class="field" name="cases" rows={5} required spellcheck={false} defaultValue={EXAMPLE} />
        </label>
        <div class="controls">
          <AgentSelect label="Agent A" name="a" agents={agents} />
          <AgentSelect label="Agent B" name="b" agents={agents} initial={1} />
          <button class="button primary" disabled={running}>
            Compare
          </button>
        </div>
      </form>
      <Problem error={error} />
      <Report report={report} />
      {running && <Busy>Running</Busy>}
    </>
  );
}
