apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  rules: [{host: a.old.test}, {http: {paths: []}}]
  tls: [{hosts: [a.old.test, b.other.test]}]
