apiVersion: v1
kind: Pod
metadata:
  name: p
spec:
  containers:
  - name: a
    env:
    - name: REGION
      value: eu
    - name: HOST
      value: db
    - name: URL
      value: $(HOST).$(REGION)
  - name: b
    env:
    - name: HOST
      value: default
    - name: REGION
      value: eu
