// What watched-entry.js sees of the objects, and the means to hold or fail the requests to ledgers.
import { setTimeout as sleep } from "node:timers/promises";
import { Journal } from "../../upstream/journal.ts";

export interface ObjectWork {
  what: string;
  object?: string;
  rows?: number;
  requests?: number;
}

/** Whatever needs no ledger is done well within this, and Baton's own wait for a ledger lasts longer. */
const PATIENCE_MS = 3000;
const QUIET_MS = 1500;

export class ObjectWatch {
  /** Rows written, requests received and alarms rung. They arrive a little after the reply. */
  readonly work: ObjectWork[] = [];
  /** The name of the ledger that each request was for. */
  readonly asked = new Journal<string>();
  isDown: (ledger: string) => boolean = () => false;
  #holding = false;
  #held: { ledger: string; release(): void }[] = [];

  async judge(ledger: string): Promise<{ down: boolean }> {
    const passing = this.#holding && new Promise<void>((release) => this.#held.push({ ledger, release }));
    this.asked.add(ledger);
    await passing;
    return { down: this.isDown(ledger) };
  }

  /** Resolves at the next request to any ledger. */
  nextRequest(): Promise<string> {
    return this.asked.nth(this.asked.entries.length + 1);
  }

  /** Holds every request to a ledger until the result is disposed of. */
  hold(): Disposable {
    this.#holding = true;
    return {
      [Symbol.dispose]: () => {
        this.#holding = false;
        this.#releaseHeld();
      },
    };
  }

  /**
   * While requests are held, gives the ledgers that `goal` had to wait for, one list for each wait in a row.
   * Requests are let through only when it is stuck, so those that nobody waits for are not counted.
   */
  async waitsFor(goal: Promise<unknown>): Promise<string[][]> {
    const reached = goal.then(() => true);
    const waits: string[][] = [];
    for (;;) {
      const wasHeld = this.#held.length > 0;
      if (await Promise.race([reached, sleep(wasHeld ? PATIENCE_MS : 25, false)])) return waits;
      if (wasHeld) waits.push(this.#releaseHeld());
    }
  }

  /** Waits until the objects have finished whatever trails a reply. */
  async quiet(): Promise<void> {
    for (let seen = -1; seen < this.work.length; await sleep(QUIET_MS)) seen = this.work.length;
  }

  /** All that the objects do for `action`, including what trails it. */
  async workFor(action: () => Promise<unknown>): Promise<ObjectWork[]> {
    await this.quiet();
    const start = this.work.length;
    await action();
    await this.quiet();
    return this.work.slice(start);
  }

  #releaseHeld(): string[] {
    const held = this.#held.splice(0);
    for (const { release } of held) release();
    return held.map(({ ledger }) => ledger);
  }
}
