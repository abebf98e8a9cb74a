plugin: rules
config:
  rules:
    - lookup: {settings: {kind: ConfigMap, name: settings}}
      when: settings != null && has(settings.data.frozen)
      deny: changes are frozen
