plugin: patch
config:
  json: [{op: replace, path: /spec/replicaz, value: 1}]
