plugin: rules
config:
  rules:
    - at: pod-spec/containers/*/resources/limits/memory
      when: quantity(self).isGreaterThan(quantity('1Gi'))
      set: 1Gi
    - at: pod-spec/containers/*/resources
      when: has(self.requests) && has(self.requests.memory)
      let: {request: "${quantity(self.requests.memory)}"}
      default:
        limits:
          memory: ${request.add(quantity('64Mi'))}
          ephemeral-storage: ${request.asInteger() * 2 / 1048576}Mi
