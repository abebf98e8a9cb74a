plugin: patch
select: {names: [web]}
config:
  optional: true
  json:
    - {op: remove, path: /spec/replicas}
    - {op: test, path: /spec/paused, value: true}
    - {op: add, path: /spec/replicas, value: 0}
