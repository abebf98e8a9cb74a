apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      initContainers:
      - image: proxy:1
        name: proxy
        restartPolicy: Always
      - name: migrate
      containers:
      - name: web
---
apiVersion: v1
kind: Pod
metadata:
  name: opted-out
  annotations:
    example.com/sidecar: "false"
spec:
  containers:
  - name: a
