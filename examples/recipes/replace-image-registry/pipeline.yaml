# Pulls every image from one registry: `quay.io/team/app` becomes `myregistry.corp.com/team/app`.
# To replace only some registries, test `image.registry`, or use the `images` plugin.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: replace-image-registry
    config:
      rules:
        - at: pod-containers/*/image
          when: self != null
          set: myregistry.corp.com/${image.withoutRegistry}
