// Stores the samples of the built Worker's format, as workerd's own files. Run it before a new format is
// released. A sample that exists is left alone, because what a release stored must never change.
import { cpSync, existsSync, globSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { makeEventfulSample } from "./make-eventful.ts";
import { makePlainSample } from "./make-plain.ts";
import { currentFormat } from "./sample.ts";

/** Kills the Worker, as a crash would, and copies what it left on disk. */
async function save(folder, baton, shown) {
  await baton.kill();
  for (const file of globSync(["{do,kv}/**/*.sqlite", "kv/**/blobs/*"], { cwd: baton.storage })) {
    const [from, to] = [join(baton.storage, file), join(folder, "storage", file)];
    mkdirSync(dirname(to), { recursive: true });
    // Closing a database folds its write-ahead log into it.
    if (file.endsWith(".sqlite")) {
      using database = new DatabaseSync(from);
      database.exec("PRAGMA wal_checkpoint(TRUNCATE)");
    }
    cpSync(from, to);
  }
  writeFileSync(join(folder, "shown.json"), `${JSON.stringify(shown, null, 2)}\n`);
}

const format = await currentFormat();
for (const [name, make] of [
  [`${format}`, makePlainSample],
  [`${format}-eventful`, makeEventfulSample],
]) {
  const folder = join(import.meta.dirname, name);
  if (existsSync(folder)) {
    console.log(`${name} exists, and is left as it is.`);
  } else {
    await make((baton, shown) => save(folder, baton, shown));
    console.log(`${name} is made.`);
  }
}
