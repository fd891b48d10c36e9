import { EventSourceParserStream } from "eventsource-parser/stream";

/** Tests read whatever the wire holds, and assert on it. */
// oxlint-disable-next-line typescript/no-explicit-any
export type Json = any;

export interface StreamEvent {
  type: string;
  [field: string]: Json;
}

/** An open SSE reply. Every way of reading it goes on from where the last one stopped. */
export class EventStream {
  readonly response: Response;
  /** What has been read so far. `ids[n]` is the id of `events[n]`. */
  readonly events: StreamEvent[] = [];
  readonly ids: (string | undefined)[] = [];
  readonly abort: () => void;
  #messages: ReadableStreamDefaultReader<{ id?: string; data: string }>;

  constructor(response: Response, abort: () => void) {
    if (!response.body) throw new Error("The event stream has no body.");
    this.response = response;
    this.abort = abort;
    this.#messages = response.body
      .pipeThrough(new TextDecoderStream())
      .pipeThrough(new EventSourceParserStream())
      .getReader();
  }

  /** Leaving the loop early keeps the connection open. */
  async *[Symbol.asyncIterator](): AsyncGenerator<{ id?: string; event: StreamEvent }> {
    for (;;) {
      const { value } = await this.#messages.read();
      if (!value) return;
      const event = JSON.parse(value.data) as StreamEvent;
      this.events.push(event);
      this.ids.push(value.id);
      yield { id: value.id, event };
    }
  }

  /** Reads up to the next event of this type, or that matches. */
  async until(wanted: string | ((event: StreamEvent) => boolean)): Promise<StreamEvent> {
    for await (const { event } of this) {
      if (typeof wanted === "string" ? event.type === wanted : wanted(event)) return event;
    }
    throw new Error(`The stream ended before ${String(wanted)}, with ${JSON.stringify(this.last)}.`);
  }

  /** Reads to the end. */
  async collect(): Promise<this> {
    await Array.fromAsync(this);
    return this;
  }

  ofType(type: string): StreamEvent[] {
    return this.events.filter((event) => event.type === type);
  }

  get types(): string[] {
    return this.events.map((event) => event.type);
  }

  get last(): StreamEvent | undefined {
    return this.events.at(-1);
  }

  get lastId(): string | undefined {
    return this.ids.findLast((id) => id !== undefined);
  }

  get turnId(): string | undefined {
    return this.events.find((event) => event.turn_id)?.turn_id;
  }

  /** The text deltas that a reader is left with: those of a discarded step are dropped. */
  get text(): string {
    let text = "";
    let beforeStep = "";
    for (const event of this.events) {
      if (event.type === "step.started") beforeStep = text;
      if (event.type === "step.discarded") text = beforeStep;
      if (event.type === "text.delta") text += event.delta;
    }
    return text;
  }
}
