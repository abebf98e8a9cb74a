#!/usr/bin/env bash
# Compares upgrades with fresh installs, for so many batches of random sequences; 50 by default.
# A second argument is the first seed, which is otherwise random.
set -euo pipefail
cd "$(dirname "$0")/.."
source tests/tools.sh

use_kubernetes_tools
export WEFT_CONVERGENCE_BATCHES="${1:-50}" WEFT_CONVERGENCE_SEED="${2:-$RANDOM}"
echo "The first seed is $WEFT_CONVERGENCE_SEED." >&2
cargo test --locked --test e2e -- --nocapture convergence::
