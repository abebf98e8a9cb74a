{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, namespace: shop, labels: {app: web}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  labels: {app: web}
  annotations: {config.kubernetes.io/depends-on: batch/namespaces/shop/Job/migrate}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: search, namespace: shop, labels: {app: search}}}
