# Gives every container the keys of a ConfigMap as environment variables.
# The ConfigMap has to exist in each pod's namespace.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: add-env-vars-from-cm
    config:
      rules:
        - at: pod-containers/*/envFrom
          append: {configMapRef: {name: nsenvvars}}
