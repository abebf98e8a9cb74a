#!/usr/bin/env bash
# Builds and tests a plugin in each language. If all pass, it records the digest of what they depend on.
# With --is-current, it only says by its exit status whether that digest is still the recorded one.
set -euo pipefail
cd "$(dirname "$0")/.."

sources=(
  docs/another-language.md docs/tutorial.md examples/languages host/src/authoring/build host/src/authoring/build.rs
  host/src/authoring/scaffold.rs host/src/plugin/sources.rs host/src/plugin/runtime/lines.rs host/templates
  plugins/sdk tests/conformance tests/e2e/languages tests/e2e/languages.rs wit
)
digest=$({
  git ls-files -z --cached --others --exclude-standard "${sources[@]}" |
    LC_ALL=C sort -z | xargs -0 -I FILE find FILE -type f -print0 | xargs -0 openssl sha256
  grep -A 1 -Ex 'name = "(wasmtime|wit-component|wasi-preview1-component-adapter-provider)"' Cargo.lock
  sed -n '/^wasm_tools/,/^}/p; /^language_tools/,/^}/p' tests/tools.sh | openssl sha256
} | sed 's/.*= //' | openssl sha256 -r | cut -d ' ' -f 1)

if [ "${1:-}" = --is-current ]; then
  [ "$digest" = "$(cat tests/languages.sha256)" ]
  exit
fi
source tests/tools.sh
use_kubernetes_tools
WEFT_LANGUAGE_TOOLS=$(wasm_tools):$(language_tools) cargo test --locked --test e2e -- languages::
echo "$digest" >tests/languages.sha256
echo "All passed. Commit tests/languages.sha256, and tests/run.sh leaves the slow ones out until their sources change."
