apiVersion: v1
kind: Pod
metadata: {name: web}
spec: {containers: [{name: a, image: "app:1"}]}
---
apiVersion: v1
kind: Secret
metadata: {name: s}
stringData: {k: old-value}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: db, labels: {tier: data}}
