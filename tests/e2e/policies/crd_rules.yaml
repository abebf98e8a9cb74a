apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-validations:
            - {rule: "!self.metadata.name.endsWith('7') || self.kind != 'Widget'", message: an unlucky name}
          properties:
            status:
              type: object
              properties: {phase: {type: string}}
              x-kubernetes-validations: [{rule: "false"}]
            spec:
              type: object
              x-kubernetes-validations:
                - rule: self.min <= self.max
                  messageExpression: "'min is above max in ' + self.mode"
                  message: min is above max
                  fieldPath: .min
                - {rule: "!has(self.x__dash__y) || self.x__dash__y > 0", message: x-y is zero, reason: FieldValueForbidden}
                - {rule: "self.?__package__.orValue('') != 'kube-system'", fieldPath: "['package']"}
                - {rule: "!has(self.package) || self.package != ''", message: an empty package}
                - {rule: "!has(self.from) || !has(self.until) || self.until - self.from > duration('24h')", message: too short}
                - {rule: "!has(self.tags) || size(self.tags) < 2 || self.tags == ['b', 'a']", messageExpression: "'other tags'"}
                - {rule: "!has(self.tags) || size(self.tags + ['a']) == size(self.tags)", message: it lacks the tag a}
                - {rule: has(self.note), message: a null is absent}
                - {rule: "!has(oldSelf.mode) || has(self.mode)", message: mode cannot be removed}
              properties:
                min: {type: integer, default: 5}
                max: {type: integer}
                x-y: {type: integer}
                package: {type: string, maxLength: 20}
                note: {type: string, nullable: true, x-kubernetes-validations: [{rule: "self != 'x'", message: a poor note}]}
                mode:
                  type: string
                  maxLength: 20
                  x-kubernetes-validations: [{rule: self == oldSelf, message: mode is immutable}]
                level:
                  type: integer
                  x-kubernetes-validations:
                    - {rule: "oldSelf.hasValue() ? self >= oldSelf.value() : self < 5", optionalOldSelf: true, message: a wrong level}
                timeout: {type: string, format: duration, x-kubernetes-validations: [{rule: "self <= duration('1h')", message: too long}]}
                from: {type: string, format: date-time}
                until: {type: string, format: date-time}
                day: {type: string, format: date, x-kubernetes-validations: [{rule: self.getDayOfWeek() != 0, message: a Sunday}]}
                blob: {type: string, format: byte, x-kubernetes-validations: [{rule: size(self) == 2, message: not two bytes}]}
                ratio: {type: number, x-kubernetes-validations: [{rule: self * 2.0 <= 2.0, message: above one}]}
                surge:
                  x-kubernetes-int-or-string: true
                  x-kubernetes-validations:
                    - {rule: "type(self) == string ? self.endsWith('%') : self < 10", message: a bad surge}
                    - {rule: self > 0}
                tags:
                  type: array
                  maxItems: 5
                  x-kubernetes-list-type: set
                  items: {type: string, maxLength: 20}
                  x-kubernetes-validations: [{rule: self == oldSelf, message: tags are immutable}]
                limits:
                  type: object
                  maxProperties: 5
                  additionalProperties: {type: integer, x-kubernetes-validations: [{rule: self < 10, message: a high limit}]}
                  x-kubernetes-validations: [{rule: "'a-b' in self", message: a key is not escaped, fieldPath: "['a-b']"}]
                steps:
                  type: array
                  maxItems: 5
                  items:
                    type: object
                    properties: {weight: {type: integer, default: 20}}
                    x-kubernetes-validations: [{rule: self.weight < 10, message: a heavy step}]
                ports:
                  type: array
                  maxItems: 5
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  x-kubernetes-validations:
                    - {rule: "self.all(p, self.exists_one(q, q.port == p.port))", message: a port is used twice}
                    - {rule: self == oldSelf, message: ports are immutable}
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string, maxLength: 20}
                      port: {type: integer, default: 1, x-kubernetes-validations: [{rule: self >= oldSelf, message: a port cannot fall}]}
---
apiVersion: $NS.example.com/v1
kind: Widget
metadata: {name: sample, namespace: $NS}
spec:
  min: 1
  max: 3
  x-y: 1
  package: a
  note: fine
  mode: fast
  level: 1
  timeout: 1m
  from: "2024-01-01T00:00:00Z"
  until: "2025-01-01T00:00:00Z"
  day: "2024-02-29"
  blob: aGk=
  ratio: 1
  surge: 2
  tags: [a, b]
  limits: {a-b: 1, c: 2}
  steps: [{weight: 1}, {weight: 2}]
  ports: [{name: a, port: 1}, {name: b, port: 7}]
status: {phase: ignored}
