#!/usr/bin/env bash
# Times a release build of Weft beside kustomize and kubectl on 1,000 objects. docs/performance.md has the results.
set -euo pipefail
cd "$(dirname "$0")/.."
source tests/tools.sh

if [ "${1:-}" != --on-control-plane ]; then
  cargo build --locked --release
  exec tests/control-plane.sh tests/benchmark.sh --on-control-plane
fi
PATH="$PWD/target/release:$(conda_tools benchmark hyperfine=1.20.0):$PATH"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir plugins
export KUBECACHEDIR="$work/cache"

# 250 applications of four objects. They have no pods, so that the controllers leave the processor to the contestants.
for n in $(seq 250); do
  cat <<EOF
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app-$n
spec:
  replicas: 0
  selector:
    matchLabels:
      app: app-$n
  template:
    metadata:
      labels:
        app: app-$n
    spec:
      serviceAccountName: app-$n
      containers:
      - name: app
        image: registry.example.test/app:$n
        ports:
        - containerPort: 8080
        envFrom:
        - configMapRef:
            name: app-$n
        resources:
          requests:
            cpu: 100m
            memory: 64Mi
---
apiVersion: v1
kind: Service
metadata:
  name: app-$n
spec:
  selector:
    app: app-$n
  ports:
  - port: 80
    targetPort: 8080
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: app-$n
data:
  MODE: production
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: app-$n
EOF
done >objects.yaml
cat >kustomization.yaml <<EOF
resources: [objects.yaml]
namespace: shop
labels: [{pairs: {team: payments}}]
commonAnnotations: {owner: payments}
EOF
cat >plugins/pipeline.yaml <<EOF
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - {plugin: labels, config: {labels: {team: payments}}}
  - {plugin: annotations, config: {annotations: {owner: payments}}}
EOF

echo "## Render"
hyperfine --shell none --warmup 2 'weft render -f objects.yaml --plugins plugins -n shop' 'kustomize build .'

weft_apply='weft apply bench -f objects.yaml --plugins plugins --yes --no-wait'
kubectl_apply='kubectl apply --server-side -f objects.yaml'
# Each install gets a new namespace, once the controllers have caught up with the last.
# shellcheck disable=SC2016 # hyperfine's own shell expands these
fresh='kubectl create namespace "n$RANDOM$RANDOM" -o name | cut -d/ -f2 >namespace && sleep 10' there='-n "$(cat namespace)"'
echo "## First install"
hyperfine --shell bash --runs 5 --prepare "$fresh" "$weft_apply $there" "$kubectl_apply $there"

for namespace in weft kubectl; do
  kubectl create namespace "$namespace" >/dev/null
done
$weft_apply -n weft >/dev/null
$kubectl_apply -n kubectl >/dev/null
sleep 10
echo "## Unchanged apply"
hyperfine --shell none --warmup 1 --runs 5 "$weft_apply -n weft" "$kubectl_apply -n kubectl"
