import { useEffect, useState } from "preact/hooks";
import type { Client, Review, ReviewList } from "../client/index.ts";
import { Link } from "../shared/address.tsx";
import { Arguments } from "../shared/arguments.tsx";
import { DecisionButtons } from "../shared/decision.tsx";
import { moment } from "../shared/format.ts";
import { usePages } from "../shared/loading.ts";
import { RanBefore } from "../shared/ran-before.tsx";
import { askAbout, conversationAddress, type ViewProps } from "./admin.ts";
import { Heading, More, Problem, Show } from "./parts.tsx";

const REFRESH_MS = 5000;

interface Props {
  client: Client;
  review: Review;
  reviewer: string;
  onDecided: (approved: boolean) => void;
}

function ReviewCard({ client, review, reviewer, onDecided }: Props) {
  const { user, conversation_id, turn_id, call_id } = review;
  const [reason, setReason] = useState("");
  const [error, setError] = useState<Error>();

  async function decide(approved: boolean) {
    try {
      const answers = [{ call_id, approved, reason: reason.trim() || undefined }];
      const path = ["conversations", conversation_id, "turns", turn_id, "answers"];
      const response = await askAbout(client, user, path, {
        body: { answers, reviewer: reviewer || undefined },
      });
      // The rest of the turn is read and dropped: hanging up would stop an agent that cancels on disconnect.
      response.arrayBuffer().catch(() => {});
      onDecided(approved);
    } catch (failure) {
      setError(failure as Error);
    }
  }

  return (
    <section class="card padded" aria-label={`${review.name} for ${user.subject}`}>
      <div>
        <h2>{review.name}</h2>
        <p class="muted">
          For {user.subject}, by {review.agent}, in{" "}
          <Link to={conversationAddress(user, conversation_id, turn_id)}>this conversation</Link>. Expires{" "}
          {moment(review.expires_at)}.
        </p>
      </div>
      <div class="well">
        <Arguments value={review.arguments} />
      </div>
      <RanBefore earlier={review.ran_before} />
      <Problem error={error} />
      <div class="controls">
        <input
          class="field grow"
          aria-label="Reason"
          placeholder="Reason (optional)"
          value={reason}
          onInput={(event) => setReason(event.currentTarget.value)}
        />
        <DecisionButtons onDecide={decide} />
      </div>
    </section>
  );
}

export function Reviews({ client }: ViewProps) {
  const [reviewer, setReviewer] = useState("");
  const [decided, setDecided] = useState<{ review: Review; approved: boolean }[]>([]);
  const list = usePages<Review>(async (cursor) => {
    const page = await client.json<ReviewList>("/v1/admin/reviews", { query: { cursor } });
    return [page.reviews, page.next_cursor];
  }, []);
  useEffect(() => {
    const timer = setInterval(() => document.hidden || list.reload(), REFRESH_MS);
    return () => clearInterval(timer);
  }, []);
  const latest = decided.at(-1);

  function cards(reviews: Review[]) {
    const open = reviews.filter(({ call_id }) => !decided.some(({ review }) => review.call_id === call_id));
    if (!open.length) return <p class="card empty">Nothing is waiting for review.</p>;
    return open.map((review) => (
      <ReviewCard
        key={review.call_id}
        client={client}
        review={review}
        reviewer={reviewer.trim()}
        onDecided={(approved) => setDecided((old) => [...old, { review, approved }])}
      />
    ));
  }

  return (
    <>
      <Heading title="Reviews" about="Tool calls that wait for the operator.">
        <input
          class="field"
          aria-label="Your name, for the record"
          placeholder="Your name, for the record"
          size={24}
          value={reviewer}
          onInput={(event) => setReviewer(event.currentTarget.value)}
        />
      </Heading>
      <p class={latest ? "muted" : "unseen"} role="status">
        {latest &&
          `${latest.approved ? "Approved" : "Denied"} ${latest.review.name} for ${latest.review.user.subject}.`}
      </p>
      <Show of={list}>{({ items }) => cards(items)}</Show>
      <More list={list} />
    </>
  );
}
