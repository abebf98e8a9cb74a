apiVersion: v1
kind: ConfigMap
metadata: {name: c, labels: {always: old, blank: old, held: old, other: new}}
