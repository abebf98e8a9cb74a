plugin: keep
config:
  fields:
    - {kinds: [Deployment.apps], paths: [/spec/replicas]}
