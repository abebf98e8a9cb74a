allow: {read: [ConfigMap, Namespace], recreate: true}
config:
  trusted: true
  calls:
    - [live, /metadata/labels]
    - [live, /data]
    - [lookup, ConfigMap, shop, b]
    - [lookup, ConfigMap, shop, absent]
    - [lookup, Namespace, "", shop]
    - [search, ConfigMap, shop, tier=web]
    - [search, ConfigMap, shop, ""]
