# Turns on Pod Security Admission in each Namespace. A level that a Namespace sets itself is kept.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: add-psa-labels
    config:
      rules:
        - kinds: [Namespace]
          at: /metadata/labels
          default:
            pod-security.kubernetes.io/enforce: baseline
            pod-security.kubernetes.io/warn: restricted
