apiVersion: v1
kind: ConfigMap
metadata:
  name: c
  finalizers:
  - a.test/a
  - x.test/x
