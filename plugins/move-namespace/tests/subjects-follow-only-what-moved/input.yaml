apiVersion: v1
kind: Namespace
metadata: {name: old, labels: {name: old}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: runner, namespace: old}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: b}
subjects:
  - {kind: ServiceAccount, name: runner, namespace: old}
  - {kind: ServiceAccount, name: stranger, namespace: old}
  - {kind: User, name: "system:serviceaccount:old:runner"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: c, namespace: new}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: c, namespace: other}
