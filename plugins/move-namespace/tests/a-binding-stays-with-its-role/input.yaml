apiVersion: v1
kind: ServiceAccount
metadata: {name: adapter, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader, namespace: kube-system}
roleRef: {kind: Role, name: extension-apiserver-authentication-reader}
subjects: [{kind: ServiceAccount, name: adapter}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: own, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: own, namespace: kube-system}
roleRef: {kind: Role, name: own}
subjects: [{kind: ServiceAccount, name: adapter}, {kind: ServiceAccount, name: stranger}]
