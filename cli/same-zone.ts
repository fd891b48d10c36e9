// Only wrangler's configuration shows the Worker's zones and flags, so the Worker cannot check this itself.
import type { Project } from "./project.ts";

const FLAG = "global_fetch_strictly_public";
/** An operator who sets this flag has chosen to reach the origin server. */
const OPPOSITE_FLAG = "global_fetch_private_origin";
const URL_VARIABLES = ["OPENAI_BASE_URL", "AUTH_JWKS_URL", "REVIEW_WEBHOOK_URL"];

/** Without the flag, a request to the Worker's own zone passes by any Worker that has a route there. */
export function sameZoneProblems({ vars, routes, compatibilityFlags }: Project): string[] {
  if (compatibilityFlags.includes(FLAG) || compatibilityFlags.includes(OPPOSITE_FLAG)) return [];
  const zones = ["workers.dev", ...routes.map(zoneOf)];
  const isInZone = (host: string) => zones.some((zone) => host === zone || host.endsWith(`.${zone}`));
  return Object.entries(vars)
    .filter(([name, value]) => isInZone(fetchedHost(name, value)))
    .map(
      ([name]) =>
        `${name}: its URL may be on this Worker's own zone, where a request reaches no other Worker. ` +
        `Add compatibility_flags = ["${FLAG}"]`,
    );
}

/** A route need not name its zone. The zone is then taken to be its host, less one subdomain. */
function zoneOf(route: Project["routes"][number]): string {
  if (typeof route !== "string" && route.zone_name) return route.zone_name;
  const pattern = typeof route === "string" ? route : route.pattern;
  const labels = pattern.replace(/^(https?:\/\/)?\*?\.?|\/.*$/g, "").split(".");
  return labels.slice(labels.length > 2 ? 1 : 0).join(".");
}

function fetchedHost(name: string, value: unknown): string {
  const table = /^(TOOL|PROVIDER)_/i.test(name) ? asTable(value) : undefined;
  const url = URL_VARIABLES.includes(name) ? value : (table?.http?.url ?? table?.base_url);
  return URL.parse(String(url))?.hostname ?? "";
}

function asTable(value: unknown): { http?: { url?: unknown }; base_url?: unknown } | undefined {
  try {
    return typeof value === "string" ? JSON.parse(value) : (value ?? undefined);
  } catch {
    // The Worker reports a table that cannot be read.
    return undefined;
  }
}
