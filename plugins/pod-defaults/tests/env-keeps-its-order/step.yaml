plugin: pod-defaults
config: {env: {REGION: eu, HOST: default}}
