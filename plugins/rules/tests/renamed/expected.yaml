apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: blue-web
spec:
  rules:
  - host: a.new.test
  - http:
      paths: []
  tls:
  - hosts:
    - a.new.test
    - b.other.test
