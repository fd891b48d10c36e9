import { cold } from "./cold.ts";
import { depth } from "./depth.ts";
import { distant } from "./distant.ts";
import type { Load } from "./load.ts";
import { memory } from "./memory.ts";
import { history, list, resume } from "./reads.ts";
import { storage } from "./storage.ts";
import { attachment, burst, delay, opening, paced, recording, short, tools } from "./turns.ts";

export const LOADS: Record<string, Load> = {
  short,
  opening,
  paced,
  burst,
  recording,
  tools,
  depth,
  attachment,
  resume,
  history,
  list,
  cold,
  delay,
  distant,
  storage,
  memory,
};
