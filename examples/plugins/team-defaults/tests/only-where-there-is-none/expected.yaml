apiVersion: v1
kind: Pod
metadata:
  name: p
spec:
  containers:
  - name: bare
    image: a:latest
    resources:
      requests:
        memory: 64Mi
  - name: limited
    image: a:1
    resources:
      limits:
        memory: 1Gi
