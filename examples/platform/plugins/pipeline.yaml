apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: config-hash # rolls the gateway when its settings change
    select: {kinds: [Deployment.apps]}
  - plugin: team-defaults
    config: {memory: 64Mi}
