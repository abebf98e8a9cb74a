apiVersion: v1
kind: ConfigMap
metadata: {name: c, labels: {always: new, blank: '', held: new, other: new}}
