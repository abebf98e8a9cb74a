#!/usr/bin/env bash
# Installs the pinned tools, and runs every test. Arguments go to the test harness, as a filter for example.
set -euo pipefail
cd "$(dirname "$0")/.."
source tests/tools.sh

use_kubernetes_tools
use_registry_tools
WEFT_LANGUAGE_TOOLS=$(wasm_tools):$(language_tools)
export WEFT_LANGUAGE_TOOLS
plugins/build.sh --check
cargo test --locked --package weft-sdk --package images -- "$@"
# Most tests spend their time waiting for the control plane.
RUST_TEST_THREADS="${RUST_TEST_THREADS:-5}" cargo test --locked --no-fail-fast -- "$@"
