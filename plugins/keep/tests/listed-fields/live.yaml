apiVersion: apps/v1
kind: Deployment
metadata: {name: exists}
spec:
  replicas: 5
  template:
    spec:
      containers: [{name: app, image: "app:1"}]
