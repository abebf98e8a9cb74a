apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  containers:
    - {name: large, resources: {limits: {memory: 2000Mi}}}
    - {name: small, resources: {requests: {memory: 128Mi}}}
    - {name: none}
