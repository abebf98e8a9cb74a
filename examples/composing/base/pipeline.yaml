# What the platform wants of every release, in every environment.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: labels
    config: {labels: {platform: acme}}
  - plugin: guard
    config: {maxDeletions: 10}
