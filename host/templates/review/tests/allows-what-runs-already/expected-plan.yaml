- object: Pod/default/web
  action: update
  fields:
    - /spec/containers/0/image
