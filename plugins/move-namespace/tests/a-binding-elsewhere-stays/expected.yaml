apiVersion: v1
kind: ServiceAccount
metadata:
  name: adapter
  namespace: new
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: reader
  namespace: kube-system
roleRef:
  kind: Role
  name: extension-apiserver-authentication-reader
subjects:
- kind: ServiceAccount
  name: adapter
  namespace: new
