apiVersion: v1
kind: Service
metadata: {name: gate, namespace: old}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: m}
webhooks:
  - clientConfig: {service: {name: gate, namespace: old}}
  - clientConfig: {url: "https://gate.example.test"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: v}
webhooks:
  - clientConfig: {service: {name: gate, namespace: old}}
  - clientConfig: {url: "https://gate.example.test"}
