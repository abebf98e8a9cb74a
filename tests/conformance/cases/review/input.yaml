apiVersion: v1
kind: Pod
metadata: {name: web}
spec: {containers: [{name: a, image: "app:2"}]}
---
apiVersion: v1
kind: Secret
metadata: {name: s}
stringData: {k: new-value}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: hook, annotations: {helm.sh/hook: pre-rollback}}
