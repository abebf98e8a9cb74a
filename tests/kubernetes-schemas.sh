#!/usr/bin/env bash
# Makes host/src/schema/kubernetes.json from what real API servers publish. Add a version here when Kubernetes has one.
set -euo pipefail
cd "$(dirname "$0")/.."
source tests/tools.sh

# Oldest first. conda-forge has no server from 1.26 to 1.28.
versions=(1.25.3 1.29.4 1.30.3 1.31.4 1.32.3 1.33.4 1.34.3)
python=$(conda_tools benchmark python=3.12)/python work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

files=()
for version in "${versions[@]}"; do
  files+=("$work/$version.json")
  WEFT_KUBERNETES=$version tests/control-plane.sh "$python" tests/kubernetes-schemas/read.py "$work/$version.json"
done
"$python" tests/kubernetes-schemas/combine.py "${files[@]}" >"$work/table.json"
mv "$work/table.json" host/src/schema/kubernetes.json
