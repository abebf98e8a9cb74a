apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: web}
spec:
  template:
    spec:
      containers: [{name: web, image: "web:1", securityContext: {privileged: true}}]
---
apiVersion: v1
kind: ReplicationController
metadata: {name: old}
spec:
  template:
    spec:
      containers: [{name: old, image: "old:1", securityContext: {privileged: true}}]
