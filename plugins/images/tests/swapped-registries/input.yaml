apiVersion: v1
kind: Pod
metadata: {name: p}
spec:
  containers: [{name: a, image: "a.test/x:1"}, {name: b, image: "b.test/y:1"}]
