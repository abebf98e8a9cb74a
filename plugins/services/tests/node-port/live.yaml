apiVersion: v1
kind: Service
metadata: {name: s}
spec: {type: NodePort, clusterIP: 10.0.0.1, ports: [{port: 80, nodePort: 31000}]}
