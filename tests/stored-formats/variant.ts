// Makes a state that no sample has, by editing the rows of one of a sample's conversations.
import { cpSync, globSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { deserialize, Serializer } from "node:v8";

/** Each row is the text under its key. */
export type Rows = Map<string, string>;

/** Copies a sample of format 1. The other conversations are left out, so that their turns do not go on. */
export function variantOf(sample: string, id: string, edit: (rows: Rows) => void = () => {}) {
  const storage = mkdtempSync(join(tmpdir(), "baton-variant-"));
  cpSync(join(import.meta.dirname, sample, "storage"), storage, { recursive: true });
  const files = globSync(join(storage, "do/baton-Conversation/*.sqlite"));
  for (const file of files.filter((name) => !name.endsWith("metadata.sqlite"))) {
    using database = new DatabaseSync(file);
    const stored = database.prepare("SELECT key, value FROM _cf_KV").all();
    const rows: Rows = new Map(stored.map(({ key, value }) => [String(key), textOf(value)]));
    database.exec("DELETE FROM _cf_KV");
    if (JSON.parse(rows.get("conversation") ?? "{}").summary?.id !== id) continue;
    edit(rows);
    const insert = database.prepare("INSERT INTO _cf_KV VALUES (?, ?)");
    for (const [key, text] of rows) insert.run(key, cellOf(text));
  }
  return { storage, [Symbol.dispose]: () => rmSync(storage, { recursive: true }) };
}

/** Replaces some fields of a row, and stores the result under the same key or another. */
export function amend(rows: Rows, key: string, fields: object, newKey = key) {
  rows.set(newKey, JSON.stringify({ ...JSON.parse(rows.get(key) ?? "{}"), ...fields }));
}

function textOf(cell): string {
  return Buffer.from(deserialize(cell)).toString();
}

/** Node's own `serialize` writes bytes in a form that workerd cannot read. */
function cellOf(text: string): Buffer {
  const serializer = new Serializer();
  serializer.writeHeader();
  serializer.writeValue(new TextEncoder().encode(text));
  return serializer.releaseBuffer();
}
