import { HOW_TO_SET_A_PROVIDER } from "../provider.ts";
import { type DemoProvider, startDemo } from "./provider.ts";

let demo: Promise<DemoProvider> | undefined;

/** Points the default provider at the demo, which starts once and ends with this process. */
export async function demoVars(): Promise<Record<string, string>> {
  demo ??= startDemo();
  return {
    OPENAI_BASE_URL: (await demo).url,
    NOTICE: `Replies are scripted, because no model is connected. ${HOW_TO_SET_A_PROVIDER}.`,
  };
}
