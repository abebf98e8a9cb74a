apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    owner: from-the-input
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: a
  namespace: shop
  labels:
    owner: from-the-input
    tier: none
spec:
  replicas: 1
  selector:
    matchLabels:
      app: a
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: b
  namespace: bank
  labels:
    owner: from-the-cluster
    tier: gold
spec:
  replicas: 1
  selector:
    matchLabels:
      app: b
