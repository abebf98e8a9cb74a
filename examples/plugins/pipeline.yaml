apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: labels
    config:
      labels: {team: payments}
  - plugin: team-defaults # team-defaults/team-defaults.wasm, built from the source beside it
    config: {memory: 128Mi}
