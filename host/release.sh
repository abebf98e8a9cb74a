#!/usr/bin/env bash
# Builds target/dist/weft, which has the built-in plugins as machine code. Arguments go to Cargo, before its command.
set -euo pipefail
cd "$(dirname "$0")/.."
target="${CARGO_TARGET_DIR:-$PWD/target}"
mkdir -p "$target/dist"

build=(cargo "$@" rustc --locked --profile whole-program --package weft-host --bin weft --)
built="$target/whole-program/weft"

# The first program only has to compile the plugins, so it is linked in a hurry. The second has them in it.
"${build[@]}" -C opt-level=0
"$built" precompile >"$target/dist/plugins.bin"
WEFT_PRECOMPILED="$target/dist/plugins.bin" "${build[@]}" --cfg precompiled
cp "$built" "$target/dist/weft"
