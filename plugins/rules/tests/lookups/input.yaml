apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {owner: from-the-input}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: a, namespace: shop}
spec:
  replicas: 1
  selector: {matchLabels: {app: a}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: b, namespace: bank}
spec:
  replicas: 1
  selector: {matchLabels: {app: b}}
