// What the tests of budgets share.
import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import type { Reply } from "../../upstream/index.ts";
import type { Baton } from "./baton.ts";
import type { Chat } from "./chat.ts";
import type { Result } from "./client.ts";
import type { Json } from "./event-stream.ts";
import { eventually } from "./eventually.ts";
import { assertRefused } from "./readings.ts";
import type { Stage } from "./stage.ts";

/** Budgets start afresh at midnight UTC, so a failure proves nothing if midnight fell within the test. */
export function dailyTest(name: string, body: (t: TestContext) => Promise<void>): void {
  test(name, async (t) => {
    const day = new Date().getUTCDate();
    try {
      await body(t);
    } catch (error) {
      if (new Date().getUTCDate() === day) throw error;
      t.skip("Midnight UTC fell within the test.");
    }
  });
}

export function costing(input: number, output = 0): Reply {
  return { output: "Ok.", usage: { input, output } };
}

/** A message of about this many tokens, at four bytes each. */
export function textOfTokens(chat: Chat, tokens: number): string {
  return `${chat.greeting} ${"abc ".repeat(tokens)}`;
}

export function withFile(chat: Chat, mediaType: string, bytes: Buffer): Record<string, unknown> {
  const url = `data:${mediaType};base64,${bytes.toString("base64")}`;
  const type = mediaType.startsWith("image/") ? "image" : "file";
  return {
    input: [
      { type: "text", text: chat.greeting },
      { type, url },
    ],
  };
}

export function withPdf(chat: Chat, bytes: number): Record<string, unknown> {
  return withFile(chat, "application/pdf", Buffer.alloc(bytes, "%PDF-1.7\n"));
}

/** The first conversation of a new visitor, or another one of the visitor who has `earlier`. */
export async function visitorChat(stage: Stage, agent: string, earlier?: Chat): Promise<Chat> {
  const { baton } = stage;
  const chat = stage.chat(agent);
  chat.user = earlier?.user ?? baton.client((await baton.client().post("/v1/visitors")).body.token);
  return chat;
}

export function assertRefusedUntilMidnight(result: Result): void {
  assertRefused(result, 429, "budget_exceeded");
  const wait = Number(result.headers.get("retry-after"));
  const secondsToMidnight = 86_400 - ((Date.now() / 1000) % 86_400);
  assert.ok(Math.abs(wait - secondsToMidnight) < 30, `Retry-After is ${wait}.`);
}

/** Turns and tokens by user, added up over days. Erased users are under `anonymous`. */
export async function usageByUser(baton: Baton, query: string): Promise<Record<string, Json>> {
  const totals: Record<string, Json> = {};
  for (const { user, turns, usage } of (await baton.admin.get(`/v1/admin/usage?${query}`)).body.rows) {
    const total = (totals[user?.subject ?? "anonymous"] ??= { turns: 0, tokens: 0 });
    total.turns += turns;
    total.tokens += usage.total_tokens;
  }
  return totals;
}

/** A turn is reported just after it ends, so this waits for the user's own ledger to agree. */
export function assertCharged(baton: Baton, { sub }: Chat, tokens: number): Promise<void> {
  return eventually(async () => assert.equal((await usageByUser(baton, `user=${sub}`))[sub]?.tokens, tokens));
}
