apiVersion: example.com/v1
kind: Backup
metadata: {name: nightly}
---
apiVersion: example.com/v1
kind: Backup
metadata: {name: nightly}
status:
  copies: 1
---
apiVersion: example.com/v1
kind: Backup
metadata: {name: nightly}
status:
  copies: 2
---
apiVersion: example.com/v1
kind: Backup
metadata: {name: nightly}
status:
  copies: -1
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: w}
status:
  conditions: [{type: Ready, status: "True"}]
