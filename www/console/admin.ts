import type { Client, ConfigReport, Identity } from "../client/index.ts";
import type { RequestOptions } from "../client/http.ts";
import { parseJson } from "../client/json.ts";
import type { Query } from "../shared/address.tsx";

export type User = Pick<Identity, "subject" | "issuer">;

/** Asks one of the operator's routes about a user: `/v1/admin/users/{user}/...`. */
export function askAbout(client: Client, user: User, path: string[], options: RequestOptions = {}) {
  const route = `/v1/admin/users/${[user.subject, ...path].map(encodeURIComponent).join("/")}`;
  return client.request(route, { ...options, query: { issuer: user.issuer, ...options.query } });
}

export async function readAbout<T>(...args: Parameters<typeof askAbout>): Promise<T> {
  return parseJson(await (await askAbout(...args)).text());
}

export const conversationAddress = ({ subject, issuer }: User, c: string, turn?: string) => ({
  user: subject,
  issuer,
  c,
  turn,
});

export interface ViewProps {
  client: Client;
  config: ConfigReport;
  query: Query;
}
