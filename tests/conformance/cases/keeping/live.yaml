apiVersion: v1
kind: ConfigMap
metadata:
  name: c
  labels: {always: old, blank: old, held: old, other: old}
  managedFields:
    - {manager: operator, operation: Update, apiVersion: v1, fieldsV1: {'f:metadata': {'f:labels': {'f:held': {}}}}}
    - {manager: injector, operation: Update, apiVersion: v1, fieldsV1: {'f:metadata': {'f:labels': {'f:blank': {}}}}}
