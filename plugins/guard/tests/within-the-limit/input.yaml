apiVersion: v1
kind: ConfigMap
metadata: {name: same}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: changed}
data: {mode: new}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: new}
