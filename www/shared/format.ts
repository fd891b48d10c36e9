export const asText = (value: unknown): string =>
  typeof value === "string" ? value : JSON.stringify(value, null, 2);

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** `invalid_arguments` as "Invalid arguments". */
export const inWords = (name: string): string =>
  name.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());

export function inputText(input: string | { text?: string | null }[]): string {
  return typeof input === "string" ? input : input.flatMap((part) => part.text ?? []).join("\n\n");
}

/** A date and time, in the reader's language and zone. */
export const moment = (at: number): string =>
  new Date(at).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
