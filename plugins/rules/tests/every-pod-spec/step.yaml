plugin: rules
config:
  rules:
    - {at: pod-metadata/labels/first, set: "${podSpec.containers[0].name}"}
    - {at: pod-spec/containers/0/args, append: [--audit, "true"]}
    - {at: pod-spec/containers/*, merge: {ports: [{containerPort: 9090}]}}
    - {at: pod-spec/*/*/image, set: "mirror.test/${self}"}
