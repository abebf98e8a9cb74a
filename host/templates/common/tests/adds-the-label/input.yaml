apiVersion: v1
kind: ConfigMap
metadata:
  name: unlabelled
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: labelled
  labels:
    team: search
