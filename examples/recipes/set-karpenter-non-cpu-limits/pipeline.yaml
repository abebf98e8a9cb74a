# Makes each container's requests equal to its limits, for memory and ephemeral storage.
# Karpenter packs nodes by requests, so a pod that can use more may starve its neighbours.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: set-karpenter-non-cpu-limits
    config:
      let:
        # The limit, or else the request. A container that has neither gets neither.
        amounts:
          memory: ${self.?limits.memory.or(self.?requests.memory)}
          ephemeral-storage: ${self.?limits['ephemeral-storage'].or(self.?requests['ephemeral-storage'])}
      rules:
        - at: [pod-spec/initContainers/*/resources, pod-spec/containers/*/resources]
          merge:
            limits: ${amounts}
            requests: ${amounts}
