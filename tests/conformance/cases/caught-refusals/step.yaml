allow: {read: [ConfigMap, Namespace], recreate: true}
config:
  trusted: true
  catch: true
  calls:
    - [set, /data/key, '"value"']
    - [get, no-slash]
    - [lookup, ConfigMap, shop, c]
    - [add, "{}"]
