apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  replicas: 3
  selector:
    matchLabels:
      app: web
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: single
  namespace: shop
spec:
  replicas: 1
  selector:
    matchLabels:
      app: single
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: own
  namespace: shop
spec:
  replicas: 2
  selector:
    matchLabels:
      app: own
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: own
  namespace: shop
  labels:
    one-of: "2"
spec:
  maxUnavailable: 1
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: web
  namespace: shop
  labels:
    one-of: "2"
spec:
  minAvailable: 2
  selector:
    matchLabels:
      app: web
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: once
  namespace: shop
