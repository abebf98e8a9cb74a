apiVersion: v1
kind: Pod
metadata: {name: agent, namespace: kube-system}
spec:
  containers: [{name: a, image: agent, securityContext: {privileged: true}}]
