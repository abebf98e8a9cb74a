apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: tls, namespace: old}
spec: {secretName: tls-secret, dnsNames: [gate.old.svc]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: a, annotations: {cert-manager.io/inject-ca-from: old/tls}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: b, annotations: {cert-manager.io/inject-ca-from-secret: old/tls-secret}}
---
apiVersion: v1
kind: Pod
metadata: {name: p, namespace: old}
spec:
  containers: [{name: old, args: [--leader-namespace=old, --mode=older]}]
