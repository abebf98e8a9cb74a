apiVersion: v1
kind: Pod
metadata: {name: p}
spec:
  containers:
    - {name: a, image: "reg.example.test:5000/shop/api"}
    - {name: b, image: "reg.example.test:5000/shop/api:1@sha256:00"}
    - {name: c, image: "reg.example.test:5000/shop/api-docs:1"}
