#!/usr/bin/env bash
# Installs the pinned tools, and runs both tiers of tests. With --quick first, it installs nothing and runs the quick tier.
# Other arguments go to the test harness, as a filter for example.
set -euo pipefail
cd "$(dirname "$0")/.."

guests=(--package={weft-sdk,weft-cel,images,health,health-rules,policy,rules})
if [ "${1:-}" = --quick ]; then
  shift
  cargo test --locked "${guests[@]}" --tests -- "$@"
  exec cargo test --locked --no-fail-fast --lib --test quick -- "$@"
fi

source tests/tools.sh
use_kubernetes_tools
use_registry_tools
WEFT_LANGUAGE_TOOLS=$(wasm_tools):$(language_tools)
WEFT_PEER_TOOLS=$(peer_tools)
export WEFT_LANGUAGE_TOOLS WEFT_PEER_TOOLS PATH="$PATH:$WEFT_PEER_TOOLS"

# The tests of these two modules are marked #[ignore], and run only when what they need is here.
skips=()
if [ -z "${WEFT_CORPUS:-}" ]; then
  echo "note: WEFT_CORPUS is not set, so the tests in corpus:: stay ignored" >&2
  skips+=(--skip=corpus::)
fi
if ! command -v docker-registry >/dev/null; then
  echo "note: docker-registry is not on PATH, so the tests in registries:: stay ignored" >&2
  skips+=(--skip=registries::)
fi

if tests/languages.sh --is-current; then
  echo "skipped: languages::slow::, because its guests, the SDKs and the WIT are as when it last passed" >&2
  echo "   help: tests/languages.sh runs it anyway" >&2
  set -- --skip=languages::slow:: "$@"
fi

plugins/build.sh --check
cargo test --locked "${guests[@]}" -- "$@"
# Most tests spend their time waiting for the control plane.
export RUST_TEST_THREADS="${RUST_TEST_THREADS:-5}"
if [ "${#skips[@]}" = 0 ]; then
  exec cargo test --locked --no-fail-fast -- --include-ignored "$@"
fi
# A test that --skip drops is not reported at all, so a group that can run gets a pass of its own.
status=0
cargo test --locked --no-fail-fast -- "$@" || status=$?
if [ "${#skips[@]}" = 1 ]; then
  echo "note: now running the ignored tests that have what they need" >&2
  cargo test --locked --test e2e -- --ignored "${skips[@]}" "$@" || status=$?
fi
exit "$status"
