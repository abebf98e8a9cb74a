# Lowers `ndots`, so that a pod resolves outside names without trying each search domain first.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: add-ndots
    config:
      rules:
        # A pod that sets `ndots` itself keeps its value.
        - at: pod-spec/dnsConfig/options
          append: {name: ndots, value: "1"}
