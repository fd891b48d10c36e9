import { Agent, fetch, type RequestInit, type Response } from "undici";
import type { Health } from "../www/client/types.ts";
import { reason, UserError } from "./outcome.ts";
import { plain } from "./terminal.ts";

export interface AdminTarget {
  url: URL;
  adminToken: string;
}

// A slow model can be silent for longer than the five minutes that `fetch` allows. The Worker has its own limits.
const patient = new Agent({ headersTimeout: 0, bodyTimeout: 0 });

export async function fetchHealth(base: URL): Promise<Required<Health>> {
  const response = await send(new URL("health", base), {});
  const body = await readJson(response);
  if (Array.isArray(body?.problems)) return { warnings: [], ...(body as unknown as Health) };
  throw refusal(response, body);
}

export async function postAdmin(
  { url, adminToken }: AdminTarget,
  route: string,
  body: string | Uint8Array,
): Promise<Response> {
  const response = await send(new URL(`v1/admin/${route}`, url), {
    method: "POST",
    headers: { authorization: `Bearer ${adminToken}` },
    body,
    dispatcher: patient,
  });
  if (response.ok && response.headers.get("content-type")?.includes("json")) return response;
  throw refusal(response, await readJson(response));
}

async function send(url: URL, init: RequestInit): Promise<Response> {
  try {
    return await fetch(url, { ...init, redirect: "manual" });
  } catch (error) {
    throw new UserError(`cannot reach ${url.origin}: ${reason(error)}`);
  }
}

type Body = { problems?: unknown; error?: { message?: unknown } } | null;

function readJson(response: Response): Promise<Body> {
  return response.json().catch(() => null) as Promise<Body>;
}

function refusal({ status, url }: Response, body: Body): UserError {
  const message = body?.error?.message;
  if (typeof message !== "string") return new UserError(`${url} answered ${status}, and not as Baton does.`);
  return new UserError(plain(message) + (status === 401 ? " Check ADMIN_TOKEN." : ""));
}
