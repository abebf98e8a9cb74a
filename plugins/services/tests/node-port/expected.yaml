apiVersion: v1
kind: Service
metadata:
  name: s
spec:
  type: NodePort
  ports:
  - port: 80
    nodePort: 31000
  clusterIP: "10.0.0.1"
