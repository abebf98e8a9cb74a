apiVersion: apps/v1
kind: Deployment
metadata:
  name: d
spec:
  template:
    spec:
      nodeSelector:
        pool: fast
        kubernetes.io/os: linux
      tolerations:
      - key: spot
        value: "yes"
      - key: gpu
        operator: Exists
      imagePullSecrets:
      - name: own
      - name: mirror
      containers:
      - name: a
      priorityClassName: normal
