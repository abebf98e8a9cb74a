#!/usr/bin/env bash
# Installs the pinned tools, and runs every test. Arguments go to the test harness, as a filter for example.
set -euo pipefail
cd "$(dirname "$0")/.."
source tests/tools.sh

use_kubernetes_tools
plugins/build.sh --check
cargo test --locked --package weft-sdk -- "$@"
# Most tests spend their time waiting for the control plane.
RUST_TEST_THREADS="${RUST_TEST_THREADS:-5}" cargo test --locked --no-fail-fast -- "$@"
