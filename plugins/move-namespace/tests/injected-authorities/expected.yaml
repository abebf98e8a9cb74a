apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: tls
  namespace: new
spec:
  secretName: tls-secret
  dnsNames:
  - gate.old.svc
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: a
  annotations:
    cert-manager.io/inject-ca-from: new/tls
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: b
  annotations:
    cert-manager.io/inject-ca-from-secret: new/tls-secret
---
apiVersion: v1
kind: Pod
metadata:
  name: p
  namespace: new
spec:
  containers:
  - name: old
    args:
    - --leader-namespace=old
    - --mode=older
