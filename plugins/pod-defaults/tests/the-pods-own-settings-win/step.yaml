plugin: pod-defaults
config:
  nodeSelector: {pool: shared, kubernetes.io/os: linux}
  tolerations: [{key: spot, operator: Exists}, {key: gpu, operator: Exists}]
  priorityClassName: normal
  imagePullSecrets: [mirror, {name: own}]
