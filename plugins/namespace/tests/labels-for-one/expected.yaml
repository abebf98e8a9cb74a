apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    name: shop
    tier: own
---
apiVersion: v1
kind: Namespace
metadata:
  name: blog
  labels:
    name: blog
    tier: shared
