apiVersion: example.com/v1
kind: Widget
metadata: {name: w}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: w}
status:
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: w}
status:
  conditions: [{type: Ready, status: "False", message: the disk is attaching}]
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: w}
status:
  conditions: [{type: Stalled, status: "True", message: the quota is used up}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: built-in-kind}
