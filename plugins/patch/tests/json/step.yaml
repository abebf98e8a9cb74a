plugin: patch
config:
  json:
    - {op: test, path: /spec/template/spec/containers/0/name, value: a}
    - {op: add, path: /spec/template/spec/containers/1, value: {name: between}}
    - {op: replace, path: /spec/template/spec/containers/0/image, value: "a:2"}
    - {op: copy, from: /metadata/name, path: /metadata/labels/was}
    - {op: move, from: /spec/template/spec/containers/2/image, path: /spec/template/spec/containers/1/image}
    - {op: remove, path: /spec/template/spec/containers/2}
    - {op: replace, path: /metadata/name, value: renamed}
