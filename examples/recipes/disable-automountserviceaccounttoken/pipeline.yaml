# Gives no API token to the pods that run as a namespace's `default` ServiceAccount.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: disable-automountserviceaccounttoken
    config:
      rules:
        - kinds: [ServiceAccount]
          when: object.metadata.name == 'default'
          at: /automountServiceAccountToken
          set: false
