apiVersion: apps/v1
kind: Deployment
metadata: {name: d}
spec:
  template:
    spec:
      nodeSelector: {pool: fast}
      tolerations: [{key: spot, value: "yes"}]
      imagePullSecrets: [{name: own}]
      containers: [{name: a}]
