# Spreads over zones the pods of each workload that has the label `distributed: required`.
apiVersion: weft.dev/v1
kind: Pipeline
steps:
  - plugin: rules
    name: spread-pods-across-topology
    config:
      rules:
        # A pod that has constraints already keeps them.
        - at: pod-spec/topologySpreadConstraints
          when: object.metadata.?labels.distributed.orValue('') == 'required'
          default:
            - maxSkew: 1
              # The node label that names a zone. In most clouds it is `topology.kubernetes.io/zone`.
              topologyKey: zone
              whenUnsatisfiable: DoNotSchedule
              # The pods that are counted, so they need this label too. To spread each workload by itself, use
              # `matchLabels: ${podMetadata.labels}`.
              labelSelector:
                matchLabels: {distributed: required}
