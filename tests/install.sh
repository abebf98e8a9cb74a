#!/usr/bin/env bash
# Installs the last commit as users do, from git and from the packaged crate, and renders the example with each.
# It makes two release builds, so it is for before a release and not for every change.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$work/target}"

cargo install --locked --git "file://$root" --root from-git
cargo package --locked --no-verify --manifest-path "$root/host/Cargo.toml" --target-dir packaged
tar -xzf packaged/package/weft-host-*.crate
cargo install --locked --path weft-host-* --root from-crate

for installed in from-git from-crate; do
  "$installed/bin/weft" render -f "$root/examples/shop" --plugins "$root/examples/plugins" >rendered.yaml
  grep -q 'memory: 128Mi' rendered.yaml
  echo "$installed: ok"
done
