# Objects whose names start with `sample` are varied and put before the rest.
apiVersion: v1
kind: Namespace
metadata: {name: $NS-prod, labels: {lab: $NS, tier: prod}, annotations: {owner: web}}
---
apiVersion: v1
kind: Namespace
metadata: {name: $NS-dev, labels: {lab: $NS}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: quotas.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Cluster
  names: {kind: Quota, plural: quotas}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, properties: {most: {type: integer, default: 1}, memory: {type: string}}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema: &schema
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, default: {}, properties: {size: {type: integer, default: 9}, link: {type: string}}}
    - {name: v2, served: true, storage: false, schema: *schema}
---
apiVersion: $NS.example.com/v1
kind: Quota
metadata: {name: small, labels: {enforced: "yes"}}
memory: 100Mi
---
apiVersion: $NS.example.com/v1
kind: Quota
metadata: {name: large, labels: {enforced: "yes"}}
most: 2
---
apiVersion: $NS.example.com/v1
kind: Quota
metadata: {name: unused}
most: 0
---
apiVersion: v1
kind: ConfigMap
metadata: {name: registries, namespace: $NS-prod}
data: {allowed: "registry.example.com/,mirror.example.com/"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-quota}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {lab: $NS}}
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments]}
  paramKind: {apiVersion: $NS.example.com/v1, kind: Quota}
  variables:
    - {name: containers, expression: object.spec.template.spec.containers}
    - {name: limits, expression: "variables.containers.map(c, quantity(c.resources.limits.memory))"}
    - {name: broken, expression: object.spec.nope}
  validations:
    - expression: object.spec.replicas <= params.most
      messageExpression: "'%d replicas are more than %s allows'.format([object.spec.replicas, params.metadata.name])"
    - expression: "!has(params.memory) || variables.limits.all(l, l.compareTo(quantity(params.memory)) <= 0)"
      message: " too much memory "
      messageExpression: "'first is ' + variables.containers[0].resources.requests.memory"
    - expression: object.spec.replicas != 9 || variables.broken == 1
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS-quota-by-label}
spec:
  policyName: $NS-quota
  validationActions: [Warn]
  paramRef: {selector: {matchLabels: {enforced: "yes"}}, parameterNotFoundAction: Deny}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS-quota-by-name}
spec:
  policyName: $NS-quota
  validationActions: [Deny, Audit]
  paramRef: {name: large, parameterNotFoundAction: Deny}
  matchResources: {namespaceSelector: {matchLabels: {tier: prod}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-images}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {lab: $NS}}
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  paramKind: {apiVersion: v1, kind: ConfigMap}
  variables:
    - {name: spec, expression: "object.kind == 'Pod' ? object.spec : object.spec.template.spec"}
  validations:
    - expression: variables.spec.containers.all(c, params.data.allowed.split(',').exists(r, c.image.startsWith(r)))
      reason: Forbidden
    - expression: variables.spec.containers.all(c, c.imagePullPolicy != 'Always' && semver(c.image.find('[0-9.]+$')).major() > 0)
      messageExpression: "'two\\nlines'"
      message: pin a stable version
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS-images-of-own-namespace}
spec:
  policyName: $NS-images
  validationActions: [Warn]
  paramRef: {name: registries, parameterNotFoundAction: Deny}
  matchResources: {objectSelector: {matchExpressions: [{key: team, operator: NotIn, values: [web]}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS-images-of-prod}
spec:
  policyName: $NS-images
  validationActions: [Warn]
  paramRef: {name: registries, namespace: $NS-prod, parameterNotFoundAction: Allow}
  matchResources:
    resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: [pods]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-pods}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {lab: $NS}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  failurePolicy: Ignore
  validations:
    - {expression: "!object.spec.hostNetwork", message: no host network}
    - {expression: "has(object.spec.hostNetwork)", message: a false hostNetwork vanishes}
    - {expression: "object.spec.volumes.all(v, !has(v.projected))", message: it has a token}
    - {expression: "object.spec.containers.all(c, c.resources.requests.memory != '512Mi')", message: requests follow limits}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS-pods}
spec:
  policyName: $NS-pods
  validationActions: [Warn]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-labels}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {lab: $NS}}
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"], scope: Namespaced}
    excludeResourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [services, serviceaccounts, events]}
      - {apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"], resourceNames: [o1, o2, o3, o4, o5, o6]}
  matchConditions:
    - {name: not-db, expression: "object.metadata.labels.tier != 'db'"}
    - {name: has-team, expression: "object.metadata.labels.team != ''"}
  validations:
    - expression: "!format.dns1123Label().validate(object.metadata.labels.team).hasValue()"
      messageExpression: request.resource.resource + ' has a bad team'
    - expression: namespaceObject.metadata.?annotations.owner.orValue('') == object.metadata.labels.team
      messageExpression: namespaceObject.metadata.name + ' is not theirs'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS-labels}
spec:
  policyName: $NS-labels
  validationActions: [Warn]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-services}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {lab: $NS}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [services/*]}
  validations:
    - expression: "object.spec.type == 'ClusterIP' && object.spec.ports.all(p, p.targetPort != 80)"
    - expression: "object.spec.?externalIPs.orValue([]).all(a, cidr('10.0.0.0/8').containsIP(a))"
  auditAnnotations:
    - {key: team, valueExpression: "string(object.metadata.labels.team)"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS-services}
spec:
  policyName: $NS-services
  validationActions: [Warn]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-gadgets}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {lab: $NS}}
    resourceRules:
      - {apiGroups: [$NS.example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [gadgets]}
  validations:
    - expression: object.spec.size < 5
      messageExpression: "'%s was asked as %s'.format([object.apiVersion, request.requestKind.version])"
    - expression: "!has(object.spec.link) || url(object.spec.link).getScheme() == 'https'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS-gadgets}
spec:
  policyName: $NS-gadgets
  validationActions: [Warn]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS-gadgets-exactly}
spec:
  policyName: $NS-gadgets
  validationActions: [Warn]
  matchResources:
    matchPolicy: Exact
    resourceRules: [{apiGroups: [$NS.example.com], apiVersions: [v2], operations: [CREATE, UPDATE], resources: [gadgets]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-changes}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {lab: $NS}}
    resourceRules:
      - {apiGroups: ["", $NS.example.com], apiVersions: ["*"], operations: [UPDATE], resources: [configmaps, gadgets]}
  validations:
    - expression: object.metadata.?labels.team == oldObject.metadata.?labels.team
      messageExpression: request.operation + ' changes the team'
    - expression: object.?spec == oldObject.?spec && object.?data == oldObject.?data
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS-changes}
spec:
  policyName: $NS-changes
  validationActions: [Warn]
  matchResources: {objectSelector: {matchExpressions: [{key: team, operator: Exists}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-namespaces}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {lab: $NS}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: ["*"], scope: Cluster}
  validations:
    - expression: "false"
      messageExpression: "'%s in %s'.format([object.metadata.labels, request.namespace])"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS-namespaces}
spec:
  policyName: $NS-namespaces
  validationActions: [Warn]
  matchResources:
    objectSelector: {matchLabels: {lab: $NS}}
    namespaceSelector: {matchExpressions: [{key: tier, operator: In, values: [prod]}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: $NS-last}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {lab: $NS}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps], resourceNames: [probe]}
  paramKind: {apiVersion: $NS.example.com/v1, kind: Quota}
  validations: [{expression: params == null, message: in force}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: $NS-last}
spec:
  policyName: $NS-last
  validationActions: [Warn]
  paramRef: {name: unused, parameterNotFoundAction: Deny}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: sample-deployment, labels: {team: web, tier: web}}
spec:
  replicas: 3
  template: {spec: {containers: [{name: a, image: "registry.example.com/a:1.2.3", resources: {limits: {memory: 0.5Gi}}}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: sample-pod, labels: {team: web, tier: web}}
spec:
  hostNetwork: false
  automountServiceAccountToken: true
  containers: [{name: a, image: "other.example.com/a:0.9.0", resources: {limits: {memory: 0.5Gi}}}]
---
apiVersion: v1
kind: Service
metadata: {name: sample-service, labels: {team: web, tier: web}}
spec: {type: NodePort, externalIPs: [192.0.2.1], ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: sample-config, labels: {team: web, tier: web}}
data: {team: web}
---
apiVersion: $NS.example.com/v1
kind: Gadget
metadata: {name: sample-v1, labels: {team: web, tier: web}}
spec: {size: 3, link: "http://example.com"}
---
apiVersion: $NS.example.com/v2
kind: Gadget
metadata: {name: sample-v2, labels: {team: web, tier: web}}
spec: {size: 3, link: "http://example.com"}
