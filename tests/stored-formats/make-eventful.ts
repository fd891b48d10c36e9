// The eventful sample has a conversation for each unusual state in which a release can leave one.
import assert from "node:assert/strict";
import { Gate } from "../e2e/support/index.ts";
import { each, ending } from "../e2e/support/readings.ts";
import { partsOf, postMessages, userMessage } from "../e2e/support/use-chat.ts";
import { INTERRUPTED_USER, readResting, REFUND, RESTING_USER, startEventful } from "./eventful.ts";
import { copiesCatchUp } from "./sample.ts";

const NAME = "My name is Ada";

export async function makeEventfulSample(save) {
  await using world = await startEventful();
  await makeResting(world);
  const interrupted = await makeInterrupted(world);
  await copiesCatchUp();
  const resting = await readResting(world.baton);
  assert.ok(resting.erased.history.turns[0].erased);
  await save(world.baton, { resting, interrupted });
}

async function makeResting({ baton, tools }) {
  const [user, { upstream }] = [baton.user(RESTING_USER), baton];
  const say = (id, input, agent = "shop") => user.turn(id, { agent, input });

  await say("summarised", NAME, "tidy");
  await say("summarised", "abc ".repeat(400), "tidy");
  assert.deepEqual(each(await say("summarised", "Thanks", "tidy"), "notice", "code"), ["context_compacted"]);

  upstream.queue([{ call: "look" }]);
  tools.handler = () => "POISON";
  assert.deepEqual(each(await say("repaired", "Look"), "notice", "code"), ["context_repaired"]);

  await say("rejected", NAME);
  assert.equal(ending(await say("rejected", "POISON")), "failed: policy_violation");
  assert.equal(ending(await say("rejected", "Sorry")), "completed");

  const messages = [userMessage("first-message", NAME), userMessage("second-message", "Thanks")];
  await partsOf(postMessages(user, "shop", { id: "use-chat", messages: messages.slice(0, 1) }));
  await partsOf(postMessages(user, "shop", { id: "use-chat", messages }));

  upstream.queue([REFUND], "Refunded.");
  tools.handler = () => "Receipt R-1";
  assert.equal(ending(await say("refunded", "Refund me")), "completed");

  upstream.queue([REFUND, { call: "locate" }]);
  assert.equal((await say("waiting", "Refund me, and find me")).last.calls[0].needs, "output");

  await say("erased", "My name is Zebedee", "discreet");
}

/** Leaves two turns running. Returns what their readers had seen, so that a test can resume as they would. */
async function makeInterrupted({ baton, tools }) {
  const [user, { upstream }] = [baton.user(INTERRUPTED_USER), baton];

  await user.turn("streaming", { agent: "shop", input: NAME });
  upstream.queue([{ text: ["Half-said"] }, { stall: {} }]);
  const streaming = await user.send("streaming", "What is my name?");
  await streaming.until("text.delta");

  const held = new Gate();
  tools.handler = () => held.pass();
  upstream.queue([REFUND]);
  const calling = await user.send("calling", { agent: "shop", input: "Refund me" });
  await calling.until("tool.called");
  await held.reached;

  const seenBy = ({ turnId, lastId, events }) => ({ turnId, lastId, events });
  return { streaming: seenBy(streaming), calling: seenBy(calling) };
}
