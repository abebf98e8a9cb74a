apiVersion: v1
kind: Pod
metadata: {name: p}
spec:
  containers:
    - {name: bare, image: "a:latest"}
    - {name: limited, image: "a:1", resources: {limits: {memory: 1Gi}}}
