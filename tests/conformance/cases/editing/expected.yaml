apiVersion: v1
kind: Pod
metadata:
  name: web
  labels: {example.com/tier: web}
  annotations: {odd: &odd "\t\n\x01 é \"q\" \\ <\U0001F600>", empty: "", copy: *odd}
spec:
  containers: [{name: a, image: "a:2", args: [x, m, z]}]
  nodeSelector: {disk: ssd}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: added}
