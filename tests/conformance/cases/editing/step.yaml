allow: {read: [ConfigMap, Namespace], recreate: true}
config:
  trusted: true
  calls:
    - [set, /spec/nodeSelector/disk, '"ssd"']
    - [set, /spec/containers/0/args/-, '"z"']
    - [insert, /spec/containers/0/args/0, '"x"']
    - [remove, /spec/hostname]
    - [merge, /spec, '{"containers": [{"name": "a", "image": "a:2"}]}']
    - [set-label, example.com/tier, web]
    - [set-annotation, empty, ""]
    - [copy, odd, copy]
    - [recreate, it has to be]
    - [inputs, ConfigMap]
    - [add, '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "added"}}']
    - [inputs, ConfigMap]
