# Adds a Vault agent to the pods that ask for one with an annotation.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: inject-sidecar-deployment
    config:
      let:
        agentImage: vault:1.5.4
        mounts: [{name: vault-secret, mountPath: /vault/secrets}]
      rules:
        - at: pod-spec
          when: podMetadata.?annotations[?'vault.hashicorp.com/agent-inject'].orValue('') == 'true'
          # `merge` puts new items first. Use `append` on each list to put them last.
          merge:
            initContainers:
              - name: vault-agent-init
                image: ${agentImage}
                imagePullPolicy: IfNotPresent
                volumeMounts: ${mounts}
            containers:
              - name: vault-agent
                image: ${agentImage}
                imagePullPolicy: IfNotPresent
                volumeMounts: ${mounts}
            volumes:
              - {name: vault-secret, emptyDir: {medium: Memory}}
