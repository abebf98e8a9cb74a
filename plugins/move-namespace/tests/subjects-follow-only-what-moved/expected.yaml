apiVersion: v1
kind: Namespace
metadata:
  name: new
  labels:
    name: new
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: runner
  namespace: new
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: b
subjects:
- kind: ServiceAccount
  name: runner
  namespace: new
- kind: ServiceAccount
  name: stranger
  namespace: old
- kind: User
  name: system:serviceaccount:new:runner
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: c
  namespace: new
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: c
  namespace: other
