apiVersion: apps/v1
kind: Deployment
metadata:
  name: renamed
  labels:
    was: web
spec:
  template:
    spec:
      containers:
      - name: a
        image: a:2
      - name: between
        image: b:1
