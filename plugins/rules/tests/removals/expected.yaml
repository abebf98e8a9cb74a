apiVersion: v1
kind: Pod
metadata:
  name: web
  annotations:
    new.test/a: "3"
  labels:
    seen: "yes"
spec:
  containers:
  - name: some
    env:
    - name: KEEP
  - name: all
  - name: empty-before
    env: []
