# Takes the node's files away from pods: removes each hostPath volume, and its mounts.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: remove-hostpath-volumes
    config:
      rules:
        # The mounts go first, while the volumes still tell which they are.
        - at: [pod-containers/*/volumeMounts/*, pod-containers/*/volumeDevices/*]
          when: podSpec.?volumes.orValue([]).exists(v, v.name == self.name && has(v.hostPath))
          remove: true
        - at: pod-spec/volumes/*
          when: has(self.hostPath)
          remove: true
