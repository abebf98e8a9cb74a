apiVersion: v1
kind: ConfigMap
metadata: {name: c, annotations: {verdict: fail}}
