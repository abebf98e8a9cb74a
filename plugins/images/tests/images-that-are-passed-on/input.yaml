apiVersion: v1
kind: Pod
metadata: {name: p}
spec:
  containers:
    - name: a
      image: quay.io/a:1
      args: ["--solver-image=quay.io/solver:1", "--registry=quay.io"]
      env: [{name: WORKER, value: "quay.io/worker@sha256:00"}]
---
apiVersion: example.test/v1
kind: Gadget
metadata: {name: g}
spec: {image: "quay.io/gadget:1", tools: [quay.io/tool]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: c}
spec: {description: "defaults to quay.io/gadget:1"}
