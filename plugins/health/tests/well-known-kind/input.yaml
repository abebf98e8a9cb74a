apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: web}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: web}
status:
  conditions: [{type: Issuing, status: "True", message: the Secret does not exist}]
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: web}
status:
  conditions: [{type: Ready, status: "True"}]
