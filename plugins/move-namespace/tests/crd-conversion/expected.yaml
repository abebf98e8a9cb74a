apiVersion: v1
kind: Service
metadata:
  name: conv
  namespace: new
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: converted
spec:
  conversion:
    webhook:
      clientConfig:
        service:
          name: conv
          namespace: new
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: plain
spec:
  group: plain.test
