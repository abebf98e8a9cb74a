apiVersion: v1
kind: Pod
metadata:
  name: p
spec:
  containers:
  - name: a
    image: m.test/library/nginx:1
    env:
    - name: ADDRESS
      value: redis:6379
  - name: b
    image: m.test/bitnami/redis
  - name: c
    image: a.docker.io/x
  - name: d
    image: localhost:5000/x
