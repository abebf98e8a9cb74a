# What production adds to the base.
apiVersion: weft.dev/v1
kind: Pipeline
include: [../base]
steps:
  - plugin: labels
    config: {labels: {env: prod}}
  - plugin: annotations
    name: paging
    select: {kinds: [Deployment.apps]}
    exclude: {annotations: no-paging}
    config: {annotations: {paging: always}}
