plugin: rules
release: blue
config:
  rules:
    - at: /metadata/name
      when: "!self.startsWith(release.name + '-')"
      set: ${release.name}-${self}
    - at: [/spec/rules/*/host, /spec/tls/*/hosts/*]
      set: ${self.replace('.old.test', '.new.test')}
    - {at: /spec/rules/*/host, when: self == null, warn: "rule ${key} has no host", name: hosts}
