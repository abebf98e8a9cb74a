apiVersion: v1
kind: Pod
metadata: {name: p}
spec:
  containers:
    - name: a
      env: [{name: HOST, value: db}, {name: URL, value: "$(HOST).$(REGION)"}]
    - name: b
