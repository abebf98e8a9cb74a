plugin: policy
namespace: shop
config:
  policies:
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingAdmissionPolicy
      metadata: {name: replicas}
      spec:
        matchConstraints:
          resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments]}]
        paramKind: {apiVersion: v1, kind: ConfigMap}
        validations:
          - expression: object.spec.replicas >= int(params.data.least)
            messageExpression: "'%d is too few'.format([object.spec.replicas])"
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingAdmissionPolicyBinding
      metadata: {name: replicas}
      spec:
        policyName: replicas
        validationActions: [Deny]
        paramRef: {name: limits, parameterNotFoundAction: Deny}
