plugin: rules
config:
  lookup:
    home: {kind: Namespace, name: "${object.metadata.namespace}"}
    settings: {kind: ConfigMap, name: settings}
  rules:
    - {kinds: [Deployment.apps], at: /metadata/labels/owner, set: "${home.metadata.?labels.owner}"}
    - {kinds: [Deployment.apps], at: /metadata/labels/tier, set: "${settings.?data.tier.orValue('none')}"}
