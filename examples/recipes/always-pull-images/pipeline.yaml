# Pulls the image at each start of a container, so that no pod runs a cached image that it may not pull.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: always-pull-images
    config:
      rules:
        - at: pod-containers/*/imagePullPolicy
          # An entry with no name is not a container that can run.
          when: container.?name.orValue('') != ''
          set: Always
