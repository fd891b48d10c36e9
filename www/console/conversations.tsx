import type { PointerList, PointerSummary } from "../client/index.ts";
import { Link, navigate } from "../shared/address.tsx";
import { moment } from "../shared/format.ts";
import { usePages } from "../shared/loading.ts";
import { conversationAddress, type ViewProps } from "./admin.ts";
import { Conversation } from "./conversation.tsx";
import { Heading, id, More, Show, Table, withFields } from "./parts.tsx";

function Pointers({ client, query: { user } }: ViewProps) {
  const list = usePages<PointerSummary>(
    async (cursor) => {
      const page = await client.json<PointerList>("/v1/admin/pointers", { query: { user, cursor } });
      return [page.pointers, page.next_cursor];
    },
    [user],
  );
  const row = (pointer: PointerSummary) => [
    <Link key="link" to={conversationAddress(pointer.user, pointer.conversation_id)}>
      {pointer.conversation_id}
    </Link>,
    pointer.user.subject,
    pointer.agent,
    id(pointer.response_id) ?? <span class="muted">None</span>,
    moment(pointer.updated_at),
  ];
  return (
    <>
      <Heading title="Conversations" about="Their pointers, from KV, which can be a minute behind.">
        <form class="controls" onSubmit={withFields((fields) => (navigate(fields), list.reload()))}>
          <input
            class="field"
            type="search"
            name="user"
            aria-label="User"
            placeholder="User"
            defaultValue={user}
          />
          <button class="button">Find</button>
        </form>
      </Heading>
      <Show of={list}>
        {({ items }) => (
          <Table
            label="Conversations"
            columns={["Conversation", "User", "Agent", "Response id", "Updated"]}
            rows={items.toSorted((a, b) => b.updated_at - a.updated_at).map(row)}
            empty={user ? `No conversations of ${user}.` : "No conversations yet."}
          />
        )}
      </Show>
      <More list={list} />
    </>
  );
}

export function Conversations(props: ViewProps) {
  const { user, issuer = "", c, turn } = props.query;
  if (!user || !c) return <Pointers {...props} />;
  return <Conversation client={props.client} user={{ subject: user, issuer }} id={c} turnId={turn} />;
}
