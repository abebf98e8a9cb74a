apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec: {}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: limits}
data: {least: "2"}
