apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {old: x, kept: x}}
spec: {replicas: 1, paused: true}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: c}
