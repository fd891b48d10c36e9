import { createHmac } from "node:crypto";

export const AUTH_SECRET = "for-the-benchmark-on-loopback-and-nothing-else";

export async function visitorToken(url: string): Promise<string> {
  const response = await fetch(`${url}/v1/visitors`, {
    method: "POST",
    headers: { "cf-connecting-ip": "127.0.0.1" },
  });
  if (!response.ok) throw new Error(`/v1/visitors answered ${response.status}: ${await response.text()}`);
  return ((await response.json()) as { token: string }).token;
}

export function userToken(user: string): string {
  const unsigned = [
    { alg: "HS256", typ: "JWT" },
    { sub: user, exp: Math.floor(Date.now() / 1000) + 3600 },
  ]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  return `${unsigned}.${createHmac("sha256", AUTH_SECRET).update(unsigned).digest("base64url")}`;
}
