apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.$NS.test}
spec:
  group: $NS.test
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
    - name: v1beta1
      served: true
      storage: false
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: &status {type: object, properties: {phase: {type: string}}}
            spec:
              type: object
              properties:
                sync: &sync {type: object, properties: {heal: {type: boolean}, prune: {type: boolean}}}
                source: &source
                  type: object
                  oneOf: [{required: [git]}, {required: [bucket]}]
                  properties:
                    git: {type: object, properties: {url: {type: string}, branch: {type: string, default: main}}}
                    bucket: {type: object, properties: {name: {type: string}}}
                parts: &parts
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name, zone]
                  items:
                    type: object
                    required: [name]
                    properties: {name: {type: string}, zone: {type: string, default: a}, weight: {type: integer, default: 1}}
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: *status
            spec:
              type: object
              x-kubernetes-validations: [{rule: "!has(self.fast) || has(self.mode) && self.mode == 'Fast'"}]
              properties:
                sync: *sync
                source: *source
                parts: *parts
                mode: {type: string, enum: [Fast, Slow]}
                fast: {type: object, properties: {factor: {type: integer}}}
                tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
                selector: {type: object, x-kubernetes-map-type: atomic, additionalProperties: {type: string}}
