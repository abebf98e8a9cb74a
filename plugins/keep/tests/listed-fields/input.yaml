apiVersion: apps/v1
kind: Deployment
metadata: {name: exists}
spec:
  replicas: 1
  template:
    spec:
      containers: [{name: app, image: "app:2"}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: new}
spec:
  replicas: 1
  template:
    spec:
      containers: [{name: app, image: "app:2"}]
