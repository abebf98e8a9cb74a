# Gives every container some Linux capabilities, except those that it drops by name.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: add-capabilities
    config:
      let:
        capabilities: [SETFCAP, SETUID]
      rules:
        - at: pod-containers/*/securityContext/capabilities/add
          let:
            dropped: ${parent.?drop.orValue([])}
          append: ${capabilities.filter(name, !(name in dropped))}
