# Adds a pull secret to the pods that use an image from a private registry.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: add-imagepullsecrets
    config:
      let:
        registry: corp.reg.com
      rules:
        - at: pod-spec/imagePullSecrets
          when: containers.exists(c, c.?image.orValue('').startsWith(registry + '/'))
          append: {name: my-secret}
