plugin: rules
config:
  rules:
    - {name: first, at: /spec/replicas, set: 2}
    - {name: second, at: /metadata/labels, merge: {team: "team-${objekt.kind}"}}
