// Plants one bug at a time in a copy of the source. The simulation must fail on each, and for the right reason.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const BUGS = [
  {
    name: "a restart runs any unanswered call again",
    file: "crates/engine/src/rules/recovery.rs",
    plant: ["if call.is_idempotent && may_go_on(t)", "if may_go_on(t)"],
    caught: /a side effect ran twice/,
  },
  {
    name: "the pointer moves to a response that the provider did not store",
    file: "crates/engine/src/rules/replies.rs",
    plant: [".filter(|_| reply.stored)", ""],
    caught: /the model saw .* but the user saw|an output with no call/,
  },
  {
    name: "a KV write that timed out is taken to have failed",
    file: "src/conversation/chores/publication.rs",
    plant: ["None => publication.in_doubt_until = host.now() + KV_DOUBT,", "None => {}"],
    caught: /KV is behind|the pointer came back to KV/,
  },
];

const root = join(import.meta.dirname, "../..");
const copy = join(root, "target/planted");
for (const path of ["Cargo.toml", "Cargo.lock", "src", "crates", "tests/simulation"]) {
  cpSync(join(root, path), join(copy, path), { recursive: true });
}

for (const { name, file, plant, caught } of BUGS) {
  const sound = readFileSync(join(copy, file), "utf8");
  assert.ok(sound.includes(plant[0]), `${file} no longer has ${plant[0]}`);
  writeFileSync(join(copy, file), sound.replace(...plant));
  const env = { ...process.env, SEED: "0", RUNS: "10000" };
  const { stdout, stderr } = spawnSync("cargo", ["test", "--test", "simulation"], {
    cwd: copy,
    env,
    encoding: "utf8",
  });
  writeFileSync(join(copy, file), sound);
  assert.match(stdout + stderr, caught, `not caught: ${name}\n${stdout}${stderr}`);
  console.log(`Caught at ${/SEED=\d+/.exec(stdout)}: ${name}.`);
}
