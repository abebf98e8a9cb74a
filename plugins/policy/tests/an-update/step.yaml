plugin: policy
namespace: shop
config:
  policies:
    - apiVersion: v1
      kind: List
      items:
        - apiVersion: admissionregistration.k8s.io/v1
          kind: ValidatingAdmissionPolicy
          metadata: {name: growth}
          spec:
            matchConstraints:
              resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments]}]
            validations: [{expression: oldObject == null || object.spec.replicas >= oldObject.spec.replicas, message: it shrinks}]
        - apiVersion: admissionregistration.k8s.io/v1
          kind: ValidatingAdmissionPolicyBinding
          metadata: {name: growth}
          spec:
            policyName: growth
            validationActions: [Deny]
