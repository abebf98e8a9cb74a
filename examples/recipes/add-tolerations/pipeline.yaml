# Lets pods run on the nodes that have a taint.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: add-tolerations
    config:
      rules:
        - at: pod-spec/tolerations
          append: {key: org.com/role, operator: Equal, value: service, effect: NoSchedule}
          # A pod that has any toleration for this key is left as it is.
          by: [key]
