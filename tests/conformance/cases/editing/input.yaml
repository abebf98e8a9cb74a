apiVersion: v1
kind: Pod
metadata: {name: web, annotations: {odd: "\t\n\x01 é \"q\" \\ <\U0001F600>"}}
spec:
  hostname: old
  containers: [{name: a, image: "a:1", args: [m]}]
