plugin: rules
config:
  rules:
    - at: pod-containers/*/image
      when: image.registry == 'docker.io'
      set: "mirror.test/${image.repository}:${image.tag == '' ? 'latest' : image.tag}"
    - at: pod-spec/containers/*/env
      append: [{name: MODE, value: default}, {name: WHO, value: "${container.name}-${key} $${HOME}"}]
    - at: pod-metadata/annotations
      merge: "${containers.transformMapEntry(i, c, {'profile.test/' + c.name: 'default'})}"
    - at: pod-metadata/labels
      merge: {"${object.kind.lowerAscii()}.test/containers": "${string(size(containers))}"}
