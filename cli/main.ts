#!/usr/bin/env node
import { COULD_NOT_RUN, UserError } from "./outcome.ts";

if (parseInt(process.versions.node) < 26) {
  console.error(`baton: this needs Node 26 or later, and yours is ${process.version}. See nodejs.org.`);
  process.exit(COULD_NOT_RUN);
}

// Standard output is for reports, and some of wrangler heeds only this setting.
process.env.WRANGLER_LOG ??= "warn";
// A local run has no reason to talk to Cloudflare.
process.env.WRANGLER_SEND_METRICS ??= "false";
process.env.CLOUDFLARE_CF_FETCH_ENABLED ??= "false";

// Imported late, because its libraries do not load on an older Node.
const { program } = await import("./program.ts");

try {
  await program.parseAsync();
} catch (error) {
  console.error("baton:", error instanceof UserError ? error.message : error);
  process.exit(COULD_NOT_RUN);
}
