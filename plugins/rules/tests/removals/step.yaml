plugin: rules
config:
  rules:
    - {at: pod-containers/*/env/*, when: "self.name.startsWith('DEBUG')", remove: true}
    - {at: /metadata/annotations/*, when: "key.startsWith('old.test/')", remove: true}
    - {at: /spec/priority, remove: true}
    - {kinds: [ConfigMap], when: "object.metadata.name.endsWith('-test')", remove: true}
    - {at: /metadata/labels/seen, set: "yes"}
