// The part of the probe that wraps Baton's objects, to count their requests and to put the ledgers far away.
import { env } from "cloudflare:workers";

type Handler = "fetch" | "alarm";
type ObjectClass = { prototype: Record<Handler, (argument: unknown) => Promise<unknown>> };

/** Cloudflare bills an alarm that rings as a request. */
export let objectRequests = 0;

function wrap({ prototype }: ObjectClass, handler: Handler, delayMs = 0): void {
  const real = prototype[handler];
  prototype[handler] = async function (argument) {
    objectRequests++;
    if (delayMs > 0) await scheduler.wait(delayMs);
    return real.call(this, argument);
  };
}

/** A peer has neither class, and is left as it is. */
export function watchObjects({ Conversation, Ledger }: Record<string, ObjectClass | undefined>): void {
  if (!Conversation || !Ledger) return;
  const { BENCH_LEDGER_DELAY_MS = "0" } = env as { BENCH_LEDGER_DELAY_MS?: string };
  wrap(Conversation, "fetch");
  wrap(Conversation, "alarm");
  wrap(Ledger, "fetch", Number(BENCH_LEDGER_DELAY_MS));
  wrap(Ledger, "alarm");
}
