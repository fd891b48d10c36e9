import { BatonError, type Requester, type RequestOptions } from "./http.ts";
import { parseJson } from "./json.ts";
import type { TurnEvent } from "./types.ts";

export interface StreamOptions {
  /** Stops listening. The turn goes on: use `cancel` to stop that. */
  signal?: AbortSignal;
  /** Start after this event. */
  lastEventId?: string | null;
  /** Told when the connection drops, and when it is back. */
  onConnection?: (connected: boolean) => void;
}

const MAX_RETRIES = 8;
/** Several missed heartbeats: the connection is dead, though nothing said so. */
const SILENCE_MS = 50_000;

export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal?.aborted ? 0 : ms);
    signal?.addEventListener("abort", wake);
  });
}

/** The whole lines of a body, as they come. A connection that breaks just ends them. */
export async function* lines(response: Response, onData?: () => void): AsyncGenerator<string> {
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let text; (text = (await reader.read().catch(() => null))?.value) !== undefined;) {
    onData?.();
    const whole = (rest + text).split("\n");
    rest = whole.pop()!;
    yield* whole;
  }
}

/**
 * A turn's events up to its end or its next wait, each exactly once, however often the connection drops.
 * `post` is repeated until the server takes it; after that the stream resumes from the last event.
 */
export async function* follow(
  request: Requester,
  turnsPath: string,
  turnId: string | undefined,
  { signal, lastEventId, onConnection }: StreamOptions,
  post?: RequestOptions & { path: string },
): AsyncGenerator<TurnEvent & { id: string }> {
  for (let failures = 0; ; failures++) {
    signal?.throwIfAborted();
    const attempt = new AbortController();
    const drop = () => attempt.abort();
    let watchdog: ReturnType<typeof setTimeout> | undefined;
    const heard = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(drop, SILENCE_MS);
    };
    signal?.addEventListener("abort", drop);
    try {
      // An upload may be slow, so only a bodiless request is timed from its start.
      if (!post) heard();
      const response = await request(post?.path ?? `${turnsPath}/${turnId}/events`, {
        ...post,
        headers: { ...post?.headers, ...(lastEventId && { "last-event-id": lastEventId }) },
        signal: attempt.signal,
      });
      onConnection?.(true);
      if (response.status === 204) return;
      if (turnId) post = undefined;
      let id = "";
      heard();
      for await (const line of lines(response, heard)) {
        signal?.throwIfAborted();
        if (line.startsWith("id:")) id = line.slice(3).trim();
        if (!line.startsWith("data:")) continue;
        const event: TurnEvent = parseJson(line.slice(5));
        if (event.type === "turn.started") turnId = event.turn_id;
        [post, lastEventId, failures] = [undefined, id, 0];
        yield { ...event, id };
        if (event.type === "turn.ended" || event.type === "turn.waiting") return;
      }
    } catch (error) {
      signal?.throwIfAborted();
      const { code, retryable } = error as BatonError;
      // A turn that is under way is worth following through a rate limit. A message that was refused is not resent.
      const isPassing = code === "network" || code === "unavailable" || (code === "rate_limited" && !post);
      // The answers got through, and it was the reply that was lost.
      if (code === "call_not_waiting" && failures) post = undefined;
      else if (!attempt.signal.aborted && !(retryable && isPassing)) throw error;
    } finally {
      clearTimeout(watchdog);
      signal?.removeEventListener("abort", drop);
      drop();
    }
    signal?.throwIfAborted();
    if (failures >= MAX_RETRIES) throw new BatonError(0);
    onConnection?.(false);
    await sleep(Math.min(250 * 2 ** failures, 8000) * (0.75 + Math.random() / 2), signal);
  }
}
