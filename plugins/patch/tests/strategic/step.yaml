plugin: patch
config:
  strategic:
    - kind: Deployment
      metadata: {name: web}
      spec: {template: {spec: {containers: [{name: a, $patch: delete}, {name: b, image: "b:2"}]}}}
