plugin: patch
config: {merge: {spec: {replicas: 1}}}
select: {names: [wob]}
