# The platform's rules. They hold for every release of the stack, whatever it is made from.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - name: requests
    plugin: rules
    config:
      rules:
        - at: pod-spec/containers/*
          default: {resources: {requests: {memory: 128Mi}}}
  - name: fixed-tags
    plugin: rules
    final: true
    config:
      rules:
        - at: pod-spec/containers/*
          when: self.image.endsWith(':latest')
          deny: "${self.name} has no fixed tag"
