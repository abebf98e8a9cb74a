apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers:
  - name: large
    resources:
      limits:
        memory: 1Gi
  - name: small
    resources:
      requests:
        memory: 128Mi
      limits:
        ephemeral-storage: 256Mi
        memory: 192Mi
  - name: none
