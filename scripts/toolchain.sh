# shellcheck shell=bash
# Sourced by the other scripts. Moves to the checkout's root, checks Node and Rust, and installs what else is missing.
# macOS has bash 3.2, so nothing here may need a later one.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

baton_cache=${BATON_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/baton}

say() { echo "baton: $*" >&2; }
fail() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null; }

at_least() { printf '%s\n' "$2" "$1" | sort -C -t. -k1,1n -k2,2n -k3,3n; }

ensure_node_and_rust() {
  { have node && at_least "$(node -p process.versions.node)" 26.0.0; } ||
    fail "building needs Node 26 or later. Install it from nodejs.org."
  { have rustc && at_least "$(rustc -V | cut -d' ' -f2)" 1.100.0; } ||
    fail "building needs Rust 1.100 or later. Install it from rustup.rs, or run: rustup update"
  if [ -d "$(rustc --print target-libdir --target wasm32-unknown-unknown)" ]; then return; fi
  have rustup || fail "this Rust has no wasm32-unknown-unknown target. Install Rust from rustup.rs instead."
  say "adding Rust's wasm32 target"
  rustup target add wasm32-unknown-unknown >&2
}

# ensure_cargo_tool CRATE VERSION BINARY OPT_LEVEL
# Full optimisation would take minutes more to compile than it could ever save.
ensure_cargo_tool() {
  local root=$baton_cache/$1-$2
  if [ ! -x "$root/bin/$3" ]; then
    have cc || fail "Rust needs a C compiler to link. Install build-essential, or run: xcode-select --install"
    say "compiling $1 $2. This takes a few minutes, once for this machine."
    CARGO_PROFILE_RELEASE_OPT_LEVEL=$4 CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16 \
      cargo install --quiet --locked "$1" --version "$2" --bin "$3" --root "$root"
  fi
  export PATH=$root/bin:$PATH
}

# ensure_packages FOLDER
ensure_packages() {
  local installed=$1/node_modules/.package-lock.json
  # Not "installed is newer": bash 3 compares whole seconds, and npm writes both within one.
  if [ -f "$installed" ] && ! [ "$1/package-lock.json" -nt "$installed" ]; then return; fi
  say "installing npm packages"
  (cd "$1" && npm ci --include=dev --ignore-scripts --no-audit --no-fund >&2)
}

export WRANGLER_SEND_METRICS=false WRANGLER_SEND_ERROR_REPORTS=false WRANGLER_HIDE_BANNER=true
export CLOUDFLARE_CF_FETCH_ENABLED=false

ensure_node_and_rust
ensure_packages .
export PATH=$PWD/node_modules/.bin:$PATH
