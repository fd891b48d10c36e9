// Plants one bug at a time in a copy of the source. The simulation must fail on each, and for the right reason.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BUGS } from "./planted-bugs.ts";

const root = join(import.meta.dirname, "../..");
const copy = join(root, "target/planted");
for (const path of ["Cargo.toml", "Cargo.lock", "src", "crates", "tests/simulation"]) {
  rmSync(join(copy, path), { recursive: true, force: true });
  cpSync(join(root, path), join(copy, path), { recursive: true });
}

const missed = [];
for (const { name, file, sound, faulty, caught, simulation = "no_conversation" } of BUGS) {
  const source = readFileSync(join(copy, file), "utf8");
  assert.ok(source.includes(sound), `${file} no longer has ${sound}`);
  writeFileSync(join(copy, file), source.replace(sound, faulty));
  const { stdout, stderr } = spawnSync("cargo", ["test", "--test", "simulation", simulation], {
    cwd: copy,
    env: { ...process.env, SEED: "0", RUNS: "10000" },
    encoding: "utf8",
  });
  writeFileSync(join(copy, file), source);
  if (caught.test(stdout)) {
    console.log(`Caught at ${/SEED=\d+/.exec(stdout)}: ${name}.`);
  } else {
    console.log(`Not caught: ${name}.\n${stdout}${stderr}`);
    missed.push(name);
  }
}
assert.deepEqual(missed, [], "some bugs were not caught");
