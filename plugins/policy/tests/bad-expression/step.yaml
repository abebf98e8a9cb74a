plugin: policy
namespace: shop
config:
  policies:
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingAdmissionPolicy
      metadata: {name: typo}
      spec:
        matchConstraints:
          resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments]}]
        variables: [{name: count, expression: object.spec.replicas}]
        validations: [{expression: 1 < variables.cuont}]
