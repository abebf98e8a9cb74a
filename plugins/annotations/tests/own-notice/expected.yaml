apiVersion: v1
kind: ConfigMap
metadata:
  name: c
  annotations:
    owner: blue
    weft.dev/notice: Ask the platform team.
