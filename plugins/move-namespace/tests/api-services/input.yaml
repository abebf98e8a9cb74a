apiVersion: v1
kind: Service
metadata: {name: agg, namespace: old}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: served}
spec: {service: {name: agg, namespace: old}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: local}
spec: {group: local.test}
