# Keeps pods on the nodes that meet a requirement, on top of any affinity that they have.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: add-node-affinity
    config:
      let:
        requirement: {key: zone_weight, operator: Lt, values: ["400"]}
      rules:
        - at: pod-spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms
          default:
            - matchExpressions: ["${requirement}"]
        # A node needs to match only one term, so each term gets the requirement.
        - at: pod-spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/*/matchExpressions
          append: ${requirement}
