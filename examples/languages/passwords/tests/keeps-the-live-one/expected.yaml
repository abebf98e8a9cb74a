apiVersion: v1
kind: Secret
metadata:
  name: db
  annotations:
    example.com/generate: password
data:
  password: aW4tdXNl
