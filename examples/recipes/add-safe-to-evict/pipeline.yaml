# Lets the cluster autoscaler evict pods that have local storage, unless they say otherwise.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: add-safe-to-evict
    config:
      rules:
        - at: pod-metadata/annotations
          when: podSpec.?volumes.orValue([]).exists(v, has(v.emptyDir) || has(v.hostPath))
          default:
            cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
