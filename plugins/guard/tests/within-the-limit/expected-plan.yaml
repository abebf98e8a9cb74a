- object: ConfigMap/default/same
  action: unchanged
- object: ConfigMap/default/changed
  action: update
  fields:
  - /data/mode
- object: ConfigMap/default/new
  action: create
- object: ConfigMap/default/gone
  action: delete
- object: ConfigMap/default/kept
  action: retain
