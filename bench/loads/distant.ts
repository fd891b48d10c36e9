// On loopback a ledger answers at once. Here each is so far away that a turn's time shows how often it waited.
import type { AgentName } from "../agent.ts";
import type { ScriptName } from "../backend/scripts.ts";
import type { Chat } from "../clients/chat.ts";
import { now } from "../clock.ts";
import type { Sample } from "../results/results.ts";
import type { Subject } from "../subject.ts";
import type { Case, Load } from "./load.ts";

const DELAY_MS = 500;

/** Chooses the conversation to measure, given a visitor who has had one turn, in `first`. */
type Choice = (scene: { subject: Subject; first: Chat; newChat(): Chat }) => Chat | Promise<Chat>;

async function countWaits(subject: Subject, chat: Chat, script: ScriptName): Promise<Sample> {
  const { startedAt, received } = await subject.turn(chat.send, script);
  return {
    waitsBefore: Math.round((received[0].at - startedAt) / DELAY_MS),
    waitsAfter: Math.round((now() - received.at(-1)!.at) / DELAY_MS),
  };
}

function waits(name: string, turn: string, choose: Choice, agent: AgentName = "plain"): Case {
  return {
    name: `distant-${name}`,
    title: `Ledgers ${DELAY_MS} ms away: ${turn}`,
    count: 1,
    ownFigures: true,
    async prepare(subject) {
      const newChat = await subject.newVisitor();
      const first = newChat(agent);
      await subject.turn(first.send, "opening");
      const chat = await choose({ subject, first, newChat });
      return () => countWaits(subject, chat, agent === "tools" ? "tool" : "opening");
    },
  };
}

export const distant: Load = {
  cases: [
    waits("user", "a new user's first turn", async ({ subject }) => (await subject.newVisitor())()),
    waits("conversation", "a known user's new conversation", ({ newChat }) => newChat()),
    waits("next", "the next turn of a conversation", ({ first }) => first),
    waits("tool", "a next turn with one round of tools", ({ first }) => first, "tools"),
  ],
  workers: ["baton"],
  instruments: { probe: true, ledgerDelayMs: DELAY_MS },
};
