apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data: {k: one}
---
apiVersion: v1
kind: Secret
metadata: {name: s}
stringData: {k: three}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: by-volume}
spec:
  template:
    spec:
      volumes: [{name: v, configMap: {name: a}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: secret}
spec:
  template:
    spec:
      volumes: [{name: v, secret: {secretName: s}}]
