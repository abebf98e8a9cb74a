# Sets a label on some kinds of object. For every kind, the `labels` plugin is enough.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: add-labels
    config:
      rules:
        # Use `default` in place of `merge` to keep a value that the manifest has.
        - kinds: [Service, ConfigMap, Secret]
          at: /metadata/labels
          merge: {foo: bar}
        # Pods, and the pods of every workload. Selectors are not changed.
        - at: pod-metadata/labels
          merge: {foo: bar}
