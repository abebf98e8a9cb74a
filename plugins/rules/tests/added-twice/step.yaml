plugin: rules
config:
  rules:
    - add: {apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {for: "${object.metadata.name}"}}
