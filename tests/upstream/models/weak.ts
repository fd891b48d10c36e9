import { sample } from "../../../cli/demo/sample.ts";
import type { Prompt } from "../request.ts";

/** Follows nothing. A schema still holds, since the server enforces that and not the model. */
export function weakModel({ schema }: Prompt): string {
  return schema ? JSON.stringify(sample(schema)) : "Turnips hum on a slow hill.";
}
