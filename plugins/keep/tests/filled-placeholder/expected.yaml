apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: checks}
webhooks:
  - name: blank.example.com
    clientConfig: {caBundle: ZmlsbGVk}
  - name: given.example.com
    clientConfig: {caBundle: bmV3}
