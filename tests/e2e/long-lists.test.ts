// A list is exact at once even when it is long, and when the reports of its turns are still on their way.
import assert from "node:assert/strict";
import { test } from "node:test";
import { costing, visitorChat } from "./support/budgets.ts";
import { shared, startStage } from "./support/stage.ts";

const stage = await shared(startStage(() => ({ vars: { AGENT_OPEN: { visitors: true } } })));

async function listed(user, limit) {
  const entries = [];
  for (let cursor = ""; cursor !== null;) {
    const query = `limit=${limit}${cursor && `&cursor=${encodeURIComponent(cursor)}`}`;
    const { conversations, next_cursor } = (await user.get(`/v1/conversations?${query}`)).body;
    assert.ok(conversations.length <= limit);
    entries.push(...conversations.map(({ id, title }) => `${id}: ${title}`));
    cursor = next_cursor;
  }
  return entries;
}

for (const limit of [7, 100]) {
  test(`pages of ${limit} show each new, renamed and deleted conversation at once`, async () => {
    const first = await visitorChat(stage, "open");
    const { user } = first;
    const titles = new Map();
    // The order may trail a turn by a moment, so only the entries are compared.
    async function assertExact() {
      const expected = [...titles].map(([chat, title]) => `${chat.id}: ${title}`);
      assert.deepEqual((await listed(user, limit)).toSorted(), expected.toSorted());
    }

    while (titles.size < 45) {
      const chat = await visitorChat(stage, "open", first);
      await chat.queue(costing(10)).ask();
      titles.set(chat, chat.greeting);
      await assertExact();
    }
    const chats = [...titles.keys()];
    for (const [index, hasJustHadTurn] of [
      [0, false],
      [2, true],
      [22, false],
      [24, true],
      [43, false],
    ]) {
      const [renamed, deleted] = chats.slice(index);
      if (hasJustHadTurn) await renamed.queue(costing(10)).ask();
      await user.call("PATCH", renamed.path, { body: { title: `Renamed ${index}` } });
      titles.set(renamed, `Renamed ${index}`);
      await assertExact();
      if (hasJustHadTurn) await deleted.queue(costing(10)).ask();
      await user.delete(deleted.path);
      titles.delete(deleted);
      await assertExact();
    }

    const running = await visitorChat(stage, "open", first);
    await running.queue([{ stall: {} }]).send();
    titles.set(running, running.greeting);
    await assertExact();
    await running.cancel();
  });
}
