plugin: rules
config:
  rules:
    - kinds: [Deployment.apps]
      when: object.spec.replicas > 1
      add:
        apiVersion: policy/v1
        kind: PodDisruptionBudget
        metadata: {name: "${object.metadata.name}", namespace: "${object.metadata.?namespace}"}
        spec: {minAvailable: "${object.spec.replicas - 1}", selector: "${object.spec.selector}"}
    - add: {apiVersion: v1, kind: ConfigMap, metadata: {name: once, namespace: shop}}
    - kinds: [PodDisruptionBudget.policy]
      at: /metadata/labels/one-of
      set: "${string(size(inputs['PodDisruptionBudget.policy']))}"
