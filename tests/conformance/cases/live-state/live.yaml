apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: a, namespace: shop, labels: {tier: web}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: b, namespace: shop, labels: {tier: web}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: c, namespace: shop}
