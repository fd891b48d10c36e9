// Tests that share a Worker, and each have their own agent, providers and simulators.
// Baton remembers what it learns of a provider, and its probes name no user, so a `Chat`'s script is not enough.
import { describe, test } from "node:test";
import {
  startSimulator,
  type Answer,
  type ModelRequest,
  type Settings,
  type Simulator,
} from "../../upstream/index.ts";
import type { Chat } from "./chat.ts";
import type { EventStream, Json } from "./event-stream.ts";
import { each, lines } from "./readings.ts";
import { objectOf, shared, startStage } from "./stage.ts";

export const APIS = ["responses", "chat"] as const;

interface Server {
  api?: (typeof APIS)[number];
  settings?: Settings;
  /** These are further fields of its `PROVIDER_` table. */
  provider?: Json;
}

export interface Setup extends Server {
  fallback?: Server;
  agent?: Json;
}

export interface Scene {
  chat: Chat;
  /** Starts another user's conversation with the same agent. */
  newChat(): Chat;
  primary: Simulator;
  /** This is there only if the setup has a `fallback`. */
  backup: Simulator;
}

type Play = (scene: Scene) => Promise<void>;

/** Every agent may call `look_up({ key })`, which its chat's `tool` answers, and the client tool `read_page`. */
export async function playScenes(
  title: string,
  define: (scene: (name: string, setup: Setup, play: Play) => void) => void,
): Promise<void> {
  const scenes: { name: string; setup: Setup; play: Play; servers: Simulator[] }[] = [];
  define((name, setup, play) => scenes.push({ name, setup, play, servers: [] }));

  const vars: Json = {};
  for (const [index, { setup, servers }] of scenes.entries()) {
    const routes = [];
    for (const { api, settings, provider } of setup.fallback ? [setup, setup.fallback] : [setup]) {
      const simulator = await startSimulator(settings);
      const name = `scene${index}_${servers.push(simulator)}`;
      vars[`PROVIDER_${name}`] = { base_url: simulator.url, ...(api && { api }), ...provider };
      routes.push({ provider: name });
    }
    const [first, ...fallback] = routes;
    const tools = { look_up: "allow", read_page: "allow" };
    vars[`AGENT_scene${index}`] = { ...first, fallback, instructions: "Be brief.", tools, ...setup.agent };
  }

  const stage = await shared(
    startStage((url) => ({
      otherUpstreams: scenes.flatMap(({ servers }) => servers),
      vars: {
        TOOL_LOOK_UP: { parameters: objectOf({ key: { type: "string" } }), http: { url } },
        TOOL_READ_PAGE: { client: true },
        AGENT_WARM: {},
        ...vars,
      },
    })),
  );
  // A cold start must not count against a scene's short time limits.
  await stage.chat("warm").ask();

  describe(title, { concurrency: 12 }, () => {
    for (const [index, { name, play, servers }] of scenes.entries()) {
      const [primary, backup] = servers;
      const newChat = () => stage.chat(`scene${index}`);
      test(name, () => play({ chat: newChat(), newChat, primary, backup }));
    }
  });
}

export const lookUp = (key: string) => ({ call: "look_up", arguments: { key } });

/** These are the keys that the chat's tool was really called with, sorted because calls run at once. */
export const keysRun = (chat: Chat): string[] => chat.calls.map(({ body }) => body.key).toSorted();

export const notices = (turn: EventStream): string[] => each(turn, "notice", "code");

export const shown = ({ context }: Pick<ModelRequest, "context">): string => lines(context).join("\n");

/** This is all that the model was shown in the last request that the server accepted. */
export function lastShown({ requests }: Simulator): string {
  return shown(requests.findLast(({ status }) => status === 200) ?? { context: [] });
}

/** The body is sent as it is, since other vendors do not use OpenAI's envelope. */
export function refuse(status: number, body: unknown): Answer {
  const text = typeof body === "string" ? body : JSON.stringify(body);
  return { http: { status, body: text }, headers: { "content-type": "application/json" } };
}
