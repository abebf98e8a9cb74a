# Gives each container the CPU and memory requests that it lacks.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: add-default-resources
    config:
      let:
        requests: {cpu: 100m, memory: 100Mi}
      rules:
        # Ephemeral containers cannot have resources.
        - at: [pod-spec/initContainers/*/resources, pod-spec/containers/*/resources]
          # Where there is a limit, Kubernetes makes that the request. A default could be above it, which is invalid.
          let:
            unlimited: ${requests.transformMap(name, amount, !self.?limits[?name].hasValue(), amount)}
          when: size(unlimited) > 0
          default:
            requests: ${unlimited}
