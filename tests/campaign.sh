#!/usr/bin/env bash
# Runs the kill campaign with new seeds: so many kills and injected faults, 1,000 by default.
set -euo pipefail
cd "$(dirname "$0")/.."
source tests/tools.sh

use_kubernetes_tools
export WEFT_FAULTS="${1:-1000}" WEFT_FAULT_SEED="${WEFT_FAULT_SEED:-$RANDOM$RANDOM}"
cargo test --locked --test e2e -- --nocapture campaign::
