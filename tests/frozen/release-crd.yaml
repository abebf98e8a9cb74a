apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: releases.weft.dev
spec:
  group: weft.dev
  scope: Namespaced
  names: {kind: Release, listKind: ReleaseList, plural: releases, singular: release, categories: [weft]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Revision, type: integer, jsonPath: .status.revision}
        - {name: Version, type: string, jsonPath: .status.version}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Pending, type: string, priority: 1, jsonPath: .status.plan.digest}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          description: A release that Weft's controller installs and keeps true.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: size(self.metadata.name) <= 53 && !self.metadata.name.contains('.')
              message: the name of a Release has at most 53 characters, and no dot
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What the release is to be.
              type: object
              required: [source, serviceAccountName]
              x-kubernetes-validations:
                - rule: has(self.targetNamespace) == has(oldSelf.targetNamespace) && (!has(self.targetNamespace) || self.targetNamespace == oldSelf.targetNamespace)
                  message: targetNamespace cannot change, since the release is recorded there; make a new Release
              properties:
                source:
                  description: Where the objects come from.
                  type: object
                  x-kubernetes-validations:
                    - {rule: has(self.oci) != has(self.configMap), message: give exactly one of oci and configMap}
                  properties:
                    oci:
                      description: A package in a registry that the controller's operator has allowed.
                      type: object
                      required: [url]
                      properties:
                        url:
                          description: As in oci://registry.example.com/shop:1.4.0. A tag is looked up again at each interval.
                          type: string
                          pattern: '^oci://[^/ ]+/[^ ]+$'
                        pullSecret:
                          description: A Secret with a .dockerconfigjson key. It serves the package's dependencies and the pipeline's plugins too.
                          type: object
                          required: [name]
                          properties:
                            name: &name
                              description: Its name, in the Release's own namespace.
                              type: string
                              maxLength: 253
                              pattern: '^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$'
                    configMap:
                      description: A ConfigMap whose keys are the files of a package, one packed package, or plain manifests.
                      type: object
                      required: [name]
                      properties:
                        name: *name
                serviceAccountName:
                  <<: *name
                  description: The service account, in the Release's own namespace, as which everything is read and written.
                targetNamespace:
                  description: The namespace of the release's record, and of objects that name none. By default, the Release's own.
                  type: string
                  maxLength: 63
                  pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
                createNamespace:
                  description: Creates the target namespace if it does not exist.
                  type: boolean
                profile:
                  description: One of the package's named sets of values.
                  type: string
                  minLength: 1
                values:
                  description: Values for the package. They win over valuesFrom, which wins over the profile.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                valuesFrom:
                  description: Objects that hold values, weakest first.
                  type: array
                  maxItems: 32
                  items:
                    type: object
                    required: [kind, name]
                    x-kubernetes-validations:
                      - {rule: "!has(self.parameter) || has(self.key)", message: parameter needs a key}
                    properties:
                      kind:
                        description: What a Secret sets is masked wherever it is shown.
                        type: string
                        enum: [ConfigMap, Secret]
                      name: *name
                      key:
                        description: The key that holds a YAML map of values. By default that is values.yaml, and if there is none, each key sets the parameter of its name.
                        type: string
                        minLength: 1
                      parameter:
                        description: Gives the text under key to this one parameter.
                        type: string
                        minLength: 1
                      optional:
                        description: Goes on without it if the object does not exist.
                        type: boolean
                # Unknown fields are kept, so that Weft refuses a misspelt one and the server does not drop it.
                pipeline:
                  description: The steps that run after the package's own, as in a pipeline.yaml.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    without:
                      description: The standard steps to leave out.
                      type: array
                      items: {type: string, enum: [namespace, labels, annotations, services, pvc, finalizers, hpa]}
                    steps:
                      description: The steps, in the order that they run.
                      type: array
                      items:
                        type: object
                        required: [plugin]
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          plugin:
                            description: A built-in, an oci:// address, or a .wasm key of a ConfigMap of plain manifests.
                            type: string
                          name: {description: The step's name in messages., type: string}
                          config:
                            description: The plugin's own settings.
                            x-kubernetes-preserve-unknown-fields: true
                          sha256: {description: Refuses a plugin with any other bytes., type: string}
                          timeout: {description: How long the step may run., type: string}
                          memory: {description: How much memory the step may use., type: string}
                          final: {description: "Runs it last and read-only, on the finished objects.", type: boolean}
                          select:
                            description: Which objects the step works on.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              kinds: &strings {type: array, items: {type: string}}
                              names: *strings
                              namespaces: *strings
                              labels: {type: string}
                          allow:
                            description: What the step may do.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              write: *strings
                              read: *strings
                              add: {type: boolean}
                              discard: {type: boolean}
                              rename: {type: boolean}
                              recreate: {type: boolean}
                              secrets: {type: boolean}
                interval: &duration
                  description: How often drift is repaired, and a tag is looked up again.
                  type: string
                  default: 5m
                  maxLength: 20
                  pattern: '^([0-9]+(ms|s|m|h))+$'
                  x-kubernetes-validations:
                    - {rule: duration(self) >= duration('1s') && duration(self) <= duration('8760h'), message: it must lie between 1s and 8760h}
                timeout:
                  <<: *duration
                  description: How long one attempt may take, waiting included.
                retries:
                  description: How often a failed attempt is repeated, for each generation and each change to its inputs. By default there is no limit.
                  type: integer
                  format: int32
                  minimum: 0
                suspend:
                  description: Stops all work on the release, apart from uninstalling it.
                  type: boolean
                rollbackTo:
                  description: Holds the release at the objects of this revision, whatever the source has.
                  type: integer
                  format: int32
                  minimum: 1
                approval:
                  description: With Manual, a plan is applied only once approvedPlan has its digest.
                  type: string
                  enum: [Automatic, Manual]
                  default: Automatic
                approvedPlan:
                  description: The digest in status.plan. `weft approve` sets it.
                  type: string
                  maxLength: 128
                adopt:
                  description: Takes over objects that exist, and a release of this name that the command line installed.
                  type: boolean
                recreate:
                  description: Deletes and creates again what cannot be updated in place.
                  type: boolean
                deleteData:
                  description: Also deletes Namespaces, claims, volumes, CRDs and whatever owns a claim.
                  type: boolean
                allowPackageGrants:
                  description: Lets the package's own plugins have the read and secrets grants that it gives them.
                  type: boolean
            status:
              description: What the controller has found and done.
              type: object
              properties:
                observedGeneration: {description: The generation that this status is about., type: integer, format: int64}
                observedInputs: {description: A hash of the versions of the source and the values that were last read., type: string}
                failures: {description: How many attempts in a row have failed., type: integer, format: int32}
                revision: {description: The latest revision., type: integer, format: int32}
                version: {description: The version of the latest revision's package., type: string}
                plan:
                  description: The plan that waits for approval, or that is blocked.
                  type: object
                  properties:
                    digest: {description: Stands for all that it would do. A blocked plan has none., type: string}
                    operation: {description: "An install, an upgrade or a rollback.", type: string}
                    summary: {description: The counts in words., type: string}
                    counts:
                      description: How many objects each action has.
                      type: object
                      additionalProperties: {type: integer}
                    images: *strings
                    diff: {description: "The changes, gravest first, with no Secret value and in at most 32 KiB.", type: string}
                    truncated: {description: Whether the diff or the images leave something out., type: boolean}
                conditions:
                  description: Planned, Approved, Applied and Ready.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
