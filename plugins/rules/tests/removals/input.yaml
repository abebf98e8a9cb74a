apiVersion: v1
kind: Pod
metadata:
  name: web
  annotations: {old.test/a: "1", old.test/b: "2", new.test/a: "3"}
spec:
  priority: 5
  containers:
    - {name: some, env: [{name: DEBUG_A}, {name: DEBUG_B}, {name: KEEP}, {name: DEBUG_C}]}
    - {name: all, env: [{name: DEBUG_A}, {name: DEBUG_B}]}
    - {name: empty-before, env: []}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: smoke-test}
