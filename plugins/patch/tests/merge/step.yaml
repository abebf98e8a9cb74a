plugin: patch
config:
  merge: {metadata: {labels: {tier: web, old: null}}, spec: {replicas: 3}}
select: {kinds: [Deployment.apps]}
