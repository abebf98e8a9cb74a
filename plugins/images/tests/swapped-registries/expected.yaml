apiVersion: v1
kind: Pod
metadata:
  name: p
spec:
  containers:
  - name: a
    image: b.test/x:1
  - name: b
    image: a.test/y:1
