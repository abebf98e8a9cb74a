apiVersion: weft.dev/v1
kind: Package
name: postgres
version: 17.0.0
description: One PostgreSQL server, for trying things out.
parameters:
  namespace: {type: string}
  storageClass: {type: string, immutable: true}
  password: {type: string, default: change-me, secret: true}
components:
  - name: server
    path: server.yaml.j2
