import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { BUGS } from "./planted-bugs.ts";

for (const { name, file, sound } of BUGS) {
  test(`there is exactly one place to plant the bug that ${name}`, () => {
    const source = readFileSync(join(import.meta.dirname, "../..", file), "utf8");
    assert.equal(source.split(sound).length - 1, 1, `${file} should hold this once: ${sound}`);
  });
}
