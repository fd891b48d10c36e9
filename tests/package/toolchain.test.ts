// scripts/toolchain.sh on machines unlike this one, whose programs are played by small scripts.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { CHECKOUT, linkPrograms } from "./support/index.ts";

const node = (version) => `echo ${version}`;
const rustc = (version) => `if [ "$1" = -V ]; then echo "rustc ${version} (abc)"; else echo "$HOME/wasm"; fi`;
const rustup = `echo "rustup $*" >&2; mkdir "$HOME/wasm"`;
const npm = `echo "npm $1" >&2; mkdir node_modules; : > node_modules/.package-lock.json`;

/** Returns a function that runs a command through the set-up. */
function machine(t, programs) {
  const home = mkdtempSync(join(tmpdir(), "baton toolchain "));
  t.after(() => rmSync(home, { recursive: true }));
  const bin = join(home, "bin");
  linkPrograms(bin, ["bash", "cut", "dirname", "mkdir", "sort"]);
  for (const [name, script] of Object.entries({ npm, ...programs })) {
    writeFileSync(join(bin, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }
  const checkout = join(home, "checkout");
  mkdirSync(checkout);
  for (const path of ["scripts", "package-lock.json"]) {
    cpSync(join(CHECKOUT, path), join(checkout, path), { recursive: true });
  }
  const options = { cwd: home, env: { HOME: home, PATH: bin }, encoding: "utf8" };
  return (...command) => spawnSync(join(checkout, "scripts/run"), command, options);
}

test("with rustup, the wasm32 target and the packages are added once", (t) => {
  const run = machine(t, { node: node("26.0.0"), rustc: rustc("1.101.0-nightly"), rustup });
  const first = run("node");
  assert.deepEqual([first.status, first.stdout], [0, "26.0.0\n"]);
  assert.match(first.stderr, /rustup target add wasm32-unknown-unknown\n.*npm ci\n/s);
  assert.equal(run("node").stderr, "");
});

test("what it cannot install is named, with the fix", (t) => {
  const machines = [
    [{ node: node("24.19.0"), rustc: rustc("1.100.0"), rustup }, /Node 26 or later/],
    [{ node: node("26.1.0"), rustc: rustc("1.99.0"), rustup }, /rustup update/],
    [{ node: node("26.1.0") }, /rustup\.rs/],
    [{ node: node("26.1.0"), rustc: rustc("1.100.1") }, /no wasm32-unknown-unknown target/],
  ];
  for (const [programs, fix] of machines) {
    const { status, stdout, stderr } = machine(t, programs)("node");
    assert.deepEqual([status, stdout], [1, ""]);
    assert.match(stderr, fix);
  }
});
