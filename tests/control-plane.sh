#!/usr/bin/env bash
# Starts a throwaway control plane on loopback, and prints where its kubeconfig is.
# With arguments, it runs them as a command against that control plane, and then stops it.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=tests/tools.sh
source "$root/tests/tools.sh"
use_kubernetes_tools
exec cargo run --locked --manifest-path "$root/host/Cargo.toml" --example control-plane -- "$@"
