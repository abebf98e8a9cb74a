apiVersion: v1
kind: Secret
metadata: {name: db, annotations: {example.com/generate: password}}
