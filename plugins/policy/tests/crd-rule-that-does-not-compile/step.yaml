plugin: policy
namespace: shop
config:
  policies:
    - apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: widgets.example.com}
      spec:
        group: example.com
        scope: Namespaced
        names: {kind: Widget, plural: widgets}
        versions:
          - name: v1
            served: true
            schema:
              openAPIV3Schema:
                type: object
                properties:
                  spec:
                    type: object
                    properties: {min: {type: integer}, max: {type: integer, default: 3}}
                    x-kubernetes-validations: [{rule: self.min.isPrime()}]
