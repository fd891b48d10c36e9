// The built Worker in real workerd, with a simulated provider behind it.
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { JWTPayload } from "jose";
import type { Miniflare } from "miniflare";
import { startSimulator, type Settings, type Simulator } from "../../upstream/index.ts";
import { Journal } from "../../upstream/journal.ts";
import { Client } from "./client.ts";
import type { Json } from "./event-stream.ts";
import { KvReferee, type KvFaults, type KvOperation } from "./kv-faults.ts";
import { assertValidRequests } from "./openai-schemas.ts";
import { storedText } from "./stored-text.ts";
import { ADMIN_TOKEN, AUTH_SECRET, mintToken } from "./tokens.ts";
import { startWorkerd, type Workerd } from "./workerd.ts";
import { prepareWorkers, STALE_KV, type Vars, type WorkerOptions } from "./workers.ts";

export const API_KEY = "sk-simulated-4f9c2b7e1a8d";
const DATA_POINT = "data point: ";
const OBJECT_WORK = "object work: ";

export interface BatonOptions extends WorkerOptions {
  vars?: Vars;
  /** Settings for a new simulator, or a running one. Either is stopped with the Worker. */
  upstream?: Settings | Simulator;
  /** Further simulators, to be checked and stopped in the same way. */
  otherUpstreams?: Simulator[];
  /** Types of made-up Items, which the schema check passes over. */
  unknownItems?: string[];
  /** False for a test that replays another provider's Items. */
  checkRequests?: boolean;
  /** A folder of stored state to start from. It is copied. */
  storage?: string;
  /** True for a test that makes the wasm trap, which ends a local workerd. */
  expectsTraps?: boolean;
}

export async function startBaton(options: BatonOptions = {}): Promise<Baton> {
  const { upstream = {} } = options;
  const baton = new Baton(options, "url" in upstream ? upstream : await startSimulator(upstream));
  await baton.restart().catch(async (error: unknown) => {
    await baton.stop();
    throw error;
  });
  return baton;
}

export class Baton {
  readonly upstream: Simulator;
  /** The Worker's console lines, across restarts. They arrive a little after the reply. */
  readonly logs = new Journal<string>();
  readonly dataPoints = new Journal<Json>();
  #options: BatonOptions;
  #vars: Vars;
  #scratch = mkdtempSync(join(tmpdir(), "baton-e2e-"));
  #referee = new KvReferee();
  #workers?: ReturnType<typeof prepareWorkers>;
  #workerd?: Workerd;
  #port = 0;
  #crashed = false;

  constructor(options: BatonOptions, upstream: Simulator) {
    this.upstream = upstream;
    this.#options = options;
    const provider = { OPENAI_BASE_URL: upstream.url, OPENAI_API_KEY: API_KEY };
    this.#vars = { AUTH_SECRET, ADMIN_TOKEN, ...provider, ...options.vars };
    if (options.storage) cpSync(options.storage, this.storage, { recursive: true });
  }

  get upstreams(): Simulator[] {
    return [this.upstream, ...(this.#options.otherUpstreams ?? [])];
  }

  get url(): string {
    return `http://127.0.0.1:${this.#port}`;
  }

  /** The folder of the objects' and KV's files. */
  get storage(): string {
    return join(this.#scratch, "state");
  }

  get pid(): number {
    return this.#running.pid;
  }

  get miniflare(): Miniflare {
    return this.#running.miniflare;
  }

  get #running(): Workerd {
    if (!this.#workerd) throw new Error("workerd is not running.");
    return this.#workerd;
  }

  user(sub = "user-1", claims: JWTPayload = {}): Client {
    return this.client(mintToken({ sub, ...claims }));
  }

  get admin(): Client {
    return this.client(ADMIN_TOKEN);
  }

  /** With no token, nobody. */
  client(token?: string | Promise<string>): Client {
    return new Client(this.url, token);
  }

  /** The true contents of KV, whatever the faults. Ask again after a restart. */
  kv(binding = "POINTERS"): ReturnType<Miniflare["getKVNamespace"]> {
    return this.miniflare.getKVNamespace(binding);
  }

  /** Every row of every Durable Object, as text. */
  storedText(): string {
    return storedText(this.storage);
  }

  get kvOperations(): Journal<KvOperation> {
    return this.#kvReferee.operations;
  }

  get #kvReferee(): KvReferee {
    if (!this.#options.faultyKv) throw new Error("Start with `faultyKv: true` for this.");
    return this.#referee;
  }

  /** Replaces the faults in force; `{}` mends KV. They outlast a restart. */
  async setKvFaults(faults: KvFaults): Promise<void> {
    if (faults.stale && !this.#kvReferee.faults.stale) await this.#snapshotKv();
    this.#kvReferee.faults = faults;
  }

  async #snapshotKv(): Promise<void> {
    const [live, stale] = [await this.kv(), await this.kv(STALE_KV)];
    for (const { name } of (await stale.list()).keys) await stale.delete(name);
    for (const { name, metadata } of (await live.list()).keys) {
      await stale.put(name, (await live.get(name)) ?? "", { metadata });
    }
  }

  async kill(): Promise<void> {
    const workerd = this.#workerd;
    this.#workerd = undefined;
    await workerd?.kill();
  }

  /** Kills workerd if it runs, and starts it on the same storage and port. */
  async restart(changedVars: Vars = {}): Promise<void> {
    await this.kill();
    Object.assign(this.#vars, changedVars);
    this.#workers ??= prepareWorkers(this.#options, this.#scratch, this.#referee);
    this.#workerd = await startWorkerd(
      {
        port: this.#port,
        resourcePersistencePath: this.storage,
        handleStructuredLogs: ({ message }: { message: string }) => this.#log(message),
        workers: this.#workers(this.#vars).map((config) => ({ config })),
      },
      () => (this.#crashed = true),
    );
    this.#port = this.#workerd.port;
  }

  #log(line: string): void {
    if (process.env.SHOW_WORKER_LOGS) console.error(line);
    if (line.startsWith(DATA_POINT)) this.dataPoints.add(JSON.parse(line.slice(DATA_POINT.length)));
    else if (line.startsWith(OBJECT_WORK))
      this.#options.watch?.work.push(JSON.parse(line.slice(OBJECT_WORK.length)));
    else this.logs.add(line);
  }

  /** Rejects if workerd crashed, the wasm trapped, a script threw, or a request broke OpenAI's schemas. */
  async stop(): Promise<void> {
    const { checkRequests = true, unknownItems } = this.#options;
    const { upstreams } = this;
    await this.kill();
    rmSync(this.#scratch, { recursive: true, force: true });
    await Promise.all(upstreams.map((upstream) => upstream.stop()));
    if (this.#crashed && !this.#options.expectsTraps)
      throw new Error(`workerd crashed:\n${this.logs.entries.slice(-20).join("\n")}`);
    const hasTrapped = this.logs.entries.some((line) => line.includes('"cause":"the wasm trapped"'));
    if (hasTrapped && !this.#options.expectsTraps) throw new Error("The wasm trapped, or ran out of memory.");
    const requests = upstreams.flatMap((upstream) => upstream.requests);
    if (checkRequests) assertValidRequests(requests, unknownItems);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}
