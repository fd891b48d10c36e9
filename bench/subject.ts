// A running Worker as a load sees it. Every turn taken through it is checked against the provider's trace.
import { randomBytes, randomUUID } from "node:crypto";
import type { AgentName } from "./agent.ts";
import type { Backend } from "./backend/control.ts";
import type { Mark, Trace } from "./backend/provider.ts";
import { writeCue } from "./backend/scripts.ts";
import type { ScriptName } from "./backend/scripts.ts";
import { TIMEOUT_MS } from "./clients/chat.ts";
import type { Chat, Listener, Prompt } from "./clients/chat.ts";
import { userToken, visitorToken } from "./clients/token.ts";
import { now } from "./clock.ts";
import { SETTLED_MS, untilQuiet } from "./runtime/cpu.ts";
import { startWorkerd } from "./runtime/workerd.ts";
import type { Instruments, Runtime } from "./runtime/workerd.ts";
import { isBaton, WORKERS } from "./workers.ts";
import type { WorkerName } from "./workers.ts";

export type Reply = { turn: string; startedAt: number; text: string; received: Mark[] };
export type CheckedReply = Reply & { trace: Trace };

/** A reply on its way. `onText` is called after each piece. */
export type Reading = { reply: Reply; done: Promise<void>; drop(): Promise<void>; onText?: () => void };

const newTurnId = (): string => randomBytes(6).toString("hex");

const promptFor = (script: ScriptName, turn: string): Prompt => ({
  text: `What went wrong last night? ${writeCue({ script, turn, round: 0 })}`,
});

export class Subject {
  name: WorkerName;
  backend: Backend;
  runtime?: Runtime;
  #unchecked: Reply[] = [];

  constructor(name: WorkerName, backend: Backend) {
    this.name = name;
    this.backend = backend;
  }

  /** Starts a fresh process, in place of any earlier one. */
  async start(instruments: Instruments = {}): Promise<void> {
    this.runtime?.stop();
    const { deployment } = WORKERS[this.name];
    this.runtime = deployment && (await startWorkerd(deployment, this.backend.url, instruments));
  }

  async settle(quietMs = SETTLED_MS): Promise<void> {
    if (this.runtime) await untilQuiet(this.runtime.pid, quietMs);
  }

  chat(agent: AgentName = "plain", user = "user"): Chat & { id: string } {
    return this.#chatWith(userToken(user), agent);
  }

  /** Gives the means to begin conversations as someone whom the Worker has never seen. */
  async newVisitor(): Promise<(agent?: AgentName) => Chat> {
    const token = isBaton(this.name) ? await visitorToken(this.#url) : userToken(randomUUID());
    return (agent = "plain") => this.#chatWith(token, agent);
  }

  get #url(): string {
    return this.runtime ? `http://${this.runtime.hosts.http}` : this.backend.url;
  }

  #chatWith(token: string, agent: AgentName): Chat & { id: string } {
    const id = randomUUID();
    return { id, ...WORKERS[this.name].chat({ url: this.#url, id, agent, token }) };
  }

  read(turn: string, connect: (listener: Listener) => Promise<void>): Reading {
    const reply: Reply = { turn, startedAt: now(), text: "", received: [] };
    const connection = new AbortController();
    const timer = setTimeout(() => connection.abort(new Error("the turn timed out")), TIMEOUT_MS).unref();
    const done = connect({
      signal: connection.signal,
      onText(delta) {
        reply.text += delta;
        reply.received.push({ at: now(), length: reply.text.length });
        reading.onText?.();
      },
    })
      .then(() => void this.#unchecked.push(reply))
      .finally(() => clearTimeout(timer));
    async function drop(): Promise<void> {
      connection.abort();
      await Promise.allSettled([done]);
    }
    const reading: Reading = { reply, done, drop };
    return reading;
  }

  begin(send: Chat["send"], script: ScriptName, file?: Prompt["file"]): Reading {
    const turn = newTurnId();
    return this.read(turn, (listener) => send({ ...promptFor(script, turn), file }, listener));
  }

  async turn(send: Chat["send"], script: ScriptName, file?: Prompt["file"]): Promise<Reply> {
    const { reply, done } = this.begin(send, script, file);
    await done;
    return reply;
  }

  /** Fails unless each reply since the last check is exactly the text that the provider sent. */
  async check(): Promise<CheckedReply[]> {
    const replies = this.#unchecked.splice(0);
    const traces = await this.backend.traces(replies.map((reply) => reply.turn));
    return replies.map((reply, index) => {
      const trace = traces[index];
      if (!trace?.text) throw new Error("the turn ended before the provider gave its answer");
      if (trace.text !== reply.text) {
        throw new Error(`wrong reply: ${reply.text.length} characters, of ${trace.text.length} sent`);
      }
      return { ...reply, trace };
    });
  }
}

/** Resolves once the reply has `count` words, and fails if it ends first. */
export function untilWords(reading: Reading, count: number): Promise<void> {
  return new Promise((resolve, reject) => {
    let words = 1;
    let counted = 0;
    reading.onText = () => {
      words += reading.reply.text.slice(counted).split(" ").length - 1;
      counted = reading.reply.text.length;
      if (words >= count) resolve();
    };
    reading.done.then(() => reject(new Error("the turn ended early")), reject);
  });
}
