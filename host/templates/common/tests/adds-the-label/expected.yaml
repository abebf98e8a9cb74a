apiVersion: v1
kind: ConfigMap
metadata:
  name: unlabelled
  labels:
    team: payments
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: labelled
  labels:
    team: search
