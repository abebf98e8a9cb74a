# Runs pods as a user other than root. A setting that a pod has already is kept.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: add-default-securitycontext
    config:
      rules:
        - at: pod-spec/securityContext
          default: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 3000, fsGroup: 2000}
