apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {owner: stale}}
---
apiVersion: v1
kind: Namespace
metadata: {name: bank, labels: {owner: from-the-cluster}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: bank}
data: {tier: gold}
