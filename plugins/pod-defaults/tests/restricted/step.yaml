plugin: pod-defaults
config: {restricted: true}
