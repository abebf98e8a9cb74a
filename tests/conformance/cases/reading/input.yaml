apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: web
  namespace: shop
  labels: {example.com/tier: web}
  annotations: {text: "é \"q\" \\ \U0001F600", a~b/c: escaped, blank: null}
spec:
  paused: false
  replicas: 3
  template:
    spec:
      initContainers: [{name: first}]
      containers: [{name: a, args: ["],", "}"]}, {name: b}]
