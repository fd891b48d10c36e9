import type { Client, History, HistoryTurn, PointerRecord, Trace } from "../client/index.ts";
import { Link } from "../shared/address.tsx";
import { inputText, moment } from "../shared/format.ts";
import { useLoaded, usePages } from "../shared/loading.ts";
import { conversationAddress, readAbout, type User } from "./admin.ts";
import { Badge, count, duration, Facts, Heading, id, More, Problem, Show } from "./parts.tsx";
import { Waterfall } from "./waterfall.tsx";

function TurnTrace({ trace, turn }: { trace: Trace; turn?: HistoryTurn }) {
  const { usage, ended_at, started_at } = trace;
  const about = usage.estimated ? "≈ " : "";
  return (
    <>
      <Facts
        class="figures"
        of={{
          Status: <Badge status={trace.status} />,
          Duration: ended_at ? duration(ended_at - started_at) : "Open",
          "Tokens in": about + count(usage.input_tokens),
          "Tokens out": about + count(usage.output_tokens),
          Retries: trace.requests.filter(({ purpose }) => purpose !== "step" && purpose !== "summary").length,
        }}
      />
      <Problem error={trace.error ? { message: `${trace.error.code}: ${trace.error.message}` } : undefined} />
      <Waterfall trace={trace} />
      <section class="card padded">
        <h2>Turn</h2>
        <Facts
          of={{
            Id: id(trace.turn_id),
            "Request id": id(trace.request_id),
            "Next turn chains from": id(trace.response_id) ?? "Nothing: it sends the transcript",
            Reason: trace.reason,
            Recoveries: trace.recoveries || null,
            Disconnects: trace.disconnects || null,
            Input: turn && inputText(turn.input),
            Output: turn?.output_text && (
              <div class="excerpt" tabindex={0}>
                {turn.output_text}
              </div>
            ),
          }}
        />
      </section>
    </>
  );
}

function Pointer({ record }: { record: PointerRecord }) {
  return (
    <Facts
      of={{
        "Response id": id(record.response_id) ?? "None",
        Revision: record.revision,
        Updated: moment(record.updated_at),
        Instructions: record.instructions,
        Tools: Object.entries(record.tools)
          .map(([name, policy]) => `${name}: ${policy}`)
          .join("\n"),
      }}
    />
  );
}

interface Props {
  client: Client;
  user: User;
  id: string;
  turnId?: string;
}

export function Conversation({ client, user, id: conversationId, turnId }: Props) {
  const path = ["conversations", conversationId];
  const inputs = [user.subject, user.issuer, conversationId];
  const turns = usePages<HistoryTurn & { of: History }>(async (before) => {
    const page = await readAbout<History>(client, user, path, { query: { before } });
    return [page.turns.toReversed().map((turn) => ({ ...turn, of: page })), page.before];
  }, inputs);
  const pointer = useLoaded(() => readAbout<PointerRecord>(client, user, [...path, "pointer"]), inputs);

  const newest = turns.value?.items[0];
  const shownId = turnId ?? newest?.turn_id;
  const trace = useLoaded(
    async () => (shownId ? readAbout<Trace>(client, user, [...path, "turns", shownId, "trace"]) : undefined),
    [...inputs, shownId],
  );
  const refresh = () => [turns, pointer, trace].forEach(({ reload }) => reload());

  return (
    <>
      <Heading
        title={newest?.of.title ?? conversationId}
        about={[user.subject, newest?.of.agent, conversationId].filter(Boolean).join(" · ")}
      >
        <button type="button" class="button" onClick={refresh}>
          Refresh
        </button>
      </Heading>
      <div class="split">
        <nav class="turns" aria-label="Turns, newest first">
          <Show of={turns}>
            {({ items }) =>
              items.map((turn) => (
                <Link
                  key={turn.turn_id}
                  to={conversationAddress(user, conversationId, turn.turn_id)}
                  current={turn.turn_id === shownId}
                >
                  <span dir="auto">
                    {inputText(turn.input) || (turn.erased ? "Erased" : "An attachment")}
                  </span>
                  <small class="muted">
                    {moment(turn.started_at)}
                    {turn.status !== "completed" && <Badge status={turn.status} />}
                  </small>
                </Link>
              ))
            }
          </Show>
          <More list={turns} />
        </nav>
        <div class="stack">
          {shownId && (
            <Show of={trace}>
              {(value) => (
                <TurnTrace trace={value} turn={turns.value?.items.find((turn) => turn.turn_id === shownId)} />
              )}
            </Show>
          )}
          <section class="card padded">
            <h2>Pointer in KV</h2>
            {pointer.error?.code === "not_found" ? (
              <p class="muted">Not published yet.</p>
            ) : (
              <Show of={pointer}>{(record) => <Pointer record={record} />}</Show>
            )}
          </section>
        </div>
      </div>
    </>
  );
}
