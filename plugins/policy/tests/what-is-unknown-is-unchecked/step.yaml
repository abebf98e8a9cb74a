plugin: policy
namespace: shop
config:
  policies:
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingAdmissionPolicy
      metadata: {name: unknown}
      spec:
        matchConstraints:
          resourceRules: [{apiGroups: ["", example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [secrets, widgets]}]
        validations:
          - expression: "object.kind != 'Secret' || has(object.data.password)"
          - expression: "object.kind != 'Widget' || has(object.spec.size)"
          - expression: "request.userInfo.username == 'admin'"
          - expression: "authorizer.group('').resource('pods').check('get').allowed()"
          - expression: "namespaceObject.metadata.labels.tier == 'prod'"
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingAdmissionPolicyBinding
      metadata: {name: unknown}
      spec:
        policyName: unknown
        validationActions: [Deny]
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingAdmissionPolicy
      metadata: {name: in-prod}
      spec:
        matchConstraints:
          resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [secrets]}]
        validations: [{expression: "false", message: no Secrets}]
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingAdmissionPolicyBinding
      metadata: {name: in-prod}
      spec:
        policyName: in-prod
        validationActions: [Deny]
        matchResources: {namespaceSelector: {matchLabels: {tier: prod}}}
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingAdmissionPolicy
      metadata: {name: unbound}
      spec:
        matchConstraints:
          resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [secrets]}]
        validations: [{expression: "false"}]
    - apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingAdmissionPolicyBinding
      metadata: {name: orphan}
      spec:
        policyName: orphan
        validationActions: [Deny]
