apiVersion: v1
kind: Pod
metadata:
  name: p
spec:
  initContainers:
  - name: a
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
  containers:
  - name: b
    securityContext:
      capabilities:
        drop:
        - NET_RAW
        - ALL
      allowPrivilegeEscalation: false
  securityContext:
    runAsNonRoot: true
    seccompProfile:
      type: RuntimeDefault
---
apiVersion: v1
kind: Pod
metadata:
  name: privileged
spec:
  containers:
  - name: a
    securityContext:
      privileged: true
  securityContext:
    runAsNonRoot: true
    seccompProfile:
      type: RuntimeDefault
