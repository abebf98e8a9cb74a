apiVersion: v1
kind: Pod
metadata: {name: agent, namespace: shop}
spec:
  containers: [{name: a, image: agent, securityContext: {privileged: true}}]
