# Caps the time that a pod gets to shut down, so that none holds up the drain of a node.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: mutate-large-termination-gps
    config:
      let:
        mostSeconds: 50
      rules:
        # A pod that sets no time is left at Kubernetes' default of 30 seconds.
        - at: pod-spec/terminationGracePeriodSeconds
          when: self > mostSeconds
          set: ${mostSeconds}
