apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels:
    kept: x
    tier: web
spec:
  replicas: 3
  paused: true
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: c
