apiVersion: v1
kind: ConfigMap
metadata: {name: c, finalizers: [x.test/x]}
