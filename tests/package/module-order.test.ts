// Cargo forbids a cycle between crates. This forbids one between the modules of a crate.
import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

const root = join(import.meta.dirname, "../..");
const CRATES = ["src", "crates/protocol/src", "crates/provider/src", "crates/engine/src"];

/** Each module's code without its comments and unit tests, by its path, such as "a::b". The crate's root is "". */
function modulesOf(folder) {
  const entry = (file) => {
    const [code] = readFileSync(join(root, folder, file), "utf8").split("#[cfg(test)]");
    const path = file.replace(/(^lib|\/mod)?\.rs$/, "").replaceAll("/", "::");
    return [path, code.replaceAll(/^\s*\/\/.*$/gm, "")];
  };
  return new Map(globSync("**/*.rs", { cwd: join(root, folder) }).map(entry));
}

/** Turns `a::{b, c::{d, e}}` into `a::b`, `a::c::d` and `a::c::e`. */
function expand(tree) {
  const innermost = /([\w:]+)::\{([^{}]*)\}/;
  let flat = tree.replaceAll(/\s/g, "");
  while (innermost.test(flat)) {
    flat = flat.replace(innermost, (_, prefix, list) => list.replaceAll(/[^,]+/g, `${prefix}::$&`));
  }
  return flat.split(",").filter(Boolean);
}

/** The modules of the same crate that a module names. */
function importsOf(module, modules) {
  const code = modules.get(module);
  const used = [...code.matchAll(/\buse ([^;]+);/g)].flatMap(([, tree]) => expand(tree));
  const inline = code.replaceAll(/\buse [^;]+;/g, "").match(/\b(crate|super)(::\w+)+/g) ?? [];
  const targets = [...used, ...inline].map((path) => {
    let parts = path.startsWith("crate::") ? [] : module.split("::").filter(Boolean);
    for (const part of path.replace(/^crate::/, "").split("::")) {
      if (part === "super") parts = parts.slice(0, -1);
      else if (modules.has([...parts, part].join("::"))) parts = [...parts, part];
      else break;
    }
    return parts.join("::");
  });
  return targets.filter((target) => target !== module);
}

function findCycle(edges) {
  const cleared = new Set();
  function visit(node, trail) {
    if (trail.includes(node)) return [...trail.slice(trail.indexOf(node)), node];
    if (cleared.has(node)) return undefined;
    for (const [, to] of edges.filter(([from]) => from === node)) {
      const cycle = visit(to, [...trail, node]);
      if (cycle) return cycle;
    }
    cleared.add(node);
    return undefined;
  }
  return edges.map(([from]) => visit(from, [])).find(Boolean);
}

/** With `depth` 1, all the files of a top-level folder count as one module. */
function cycleIn(modules, depth) {
  const group = (module) => module.split("::").slice(0, depth).join("::");
  const edges = [...modules.keys()].flatMap((from) =>
    importsOf(from, modules).map((to) => [group(from), group(to)]),
  );
  return findCycle(edges.filter(([from, to]) => from !== to));
}

test("a cycle is found, whichever way it is written", () => {
  const modules = new Map([
    ["a", "mod x; pub use x::Thing;"],
    ["a::x", "use crate::{b::{self, y::Other}};"],
    ["b", "mod y; mod z;"],
    ["b::y", "use super::z;"],
    ["b::z", "fn f() { crate::a::Thing::new() }"],
  ]);
  assert.deepEqual(cycleIn(modules, 9), ["a", "a::x", "b::y", "b::z", "a"]);
  assert.deepEqual(cycleIn(modules, 1), ["a", "b", "a"]);
});

for (const folder of CRATES) {
  test(`no modules of ${folder} import each other, as files or as folders`, () => {
    const modules = modulesOf(folder);
    assert.ok(modules.size > 10);
    for (const depth of [1, 2, 9]) assert.equal(cycleIn(modules, depth)?.join(" -> "), undefined);
  });
}

test("the crates do no I/O, and only edge touches the runtime", () => {
  const naming = (folder, pattern) =>
    [...modulesOf(folder)].filter(([, code]) => pattern.test(code)).map(([path]) => path);
  for (const folder of CRATES.slice(1)) {
    assert.deepEqual(naming(folder, /\b(async|await|Rc|RefCell|SystemTime|std::(fs|net|env))\b/), []);
  }
  const touching = naming("src", /\b(worker|wasm_bindgen)::/);
  assert.deepEqual(new Set(touching.map((path) => path.split("::")[0])), new Set(["edge"]));
});
