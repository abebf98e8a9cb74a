plugin: patch
config: {strategic: [{op: remove, path: /spec/replicas}]}
