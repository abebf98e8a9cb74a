apiVersion: weft.dev/v1
kind: Package
name: shop
version: 1.0.0
description: A shop that uses a database of another release.
parameters:
  database: {type: string, description: The release of the database.}
  image: {type: string, default: "nginx:1.29"}
  replicas: {type: integer, default: 1}
components:
  - name: web
    path: web.yaml.j2
