apiVersion: v1
kind: Pod
metadata:
  name: p
spec:
  containers:
  - name: a
    image: m.test/quay/a:1
    args:
    - --solver-image=m.test/quay/solver:1
    - --registry=quay.io
    env:
    - name: WORKER
      value: m.test/quay/worker@sha256:00
---
apiVersion: example.test/v1
kind: Gadget
metadata:
  name: g
spec:
  image: m.test/quay/gadget:1
  tools:
  - m.test/quay/tool
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: c
spec:
  description: defaults to quay.io/gadget:1
