plugin: patch
config:
  merge: {spec: {template: {spec: {containers: [{name: a, image: "a:2"}]}}}}
