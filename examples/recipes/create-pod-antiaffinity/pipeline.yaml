# Prefers a different node for each replica of an app, which the pods' `app` label names.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: create-pod-antiaffinity
    config:
      rules:
        # A pod that has such preferences already keeps them.
        - at: pod-spec/affinity/podAntiAffinity/preferredDuringSchedulingIgnoredDuringExecution
          kinds: [Deployment.apps, StatefulSet.apps, ReplicaSet.apps]
          when: podMetadata.?labels.app.orValue('') != ''
          default:
            - weight: 1
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchExpressions:
                    - {key: app, operator: In, values: ["${podMetadata.labels.app}"]}
