apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels:
    team: blue
    app.kubernetes.io/managed-by: weft
    weft.dev/version: "1.2_b5"
spec:
  template:
    spec:
      containers:
      - name: a
        image: a:1
      - name: b
        image: b:1
    metadata:
      labels:
        team: blue
