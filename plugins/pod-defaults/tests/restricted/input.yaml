apiVersion: v1
kind: Pod
metadata: {name: p}
spec:
  initContainers: [{name: a}]
  containers: [{name: b, securityContext: {capabilities: {drop: [NET_RAW]}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: privileged}
spec:
  containers: [{name: a, securityContext: {privileged: true}}]
