# One team's own steps. They know nothing of the base or of the environment.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: config-map
    config: {name: web}
    configFrom: {data: conf}
  # After `config-map`, so that a change to a file in conf/ restarts the pods.
  - plugin: config-hash
