# Ordinary objects come first, so that a fault which they show is not blamed on an odd one.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {app: web}
  annotations: {example.com/owner: payments}
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
      annotations: {example.com/scrape: "true"}
    spec:
      initContainers:
        - {name: migrate, image: "registry.example.com:5000/shop/migrate:1.4"}
      containers:
        - name: web
          image: nginx:1.29
          args: [--port=8080]
          env:
            - {name: MODE, value: production}
            - {name: TOKEN, valueFrom: {secretKeyRef: {name: web, key: token}}}
          envFrom: [{configMapRef: {name: web}}]
          ports: [{name: http, containerPort: 8080}]
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 128Mi}
      volumes:
        - {name: token, secret: {secretName: web}}
---
{apiVersion: v1, kind: Service, metadata: {name: web, labels: {app: web}}, spec: {selector: {app: web}, ports: [{port: 80, targetPort: http}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: web, labels: {app: web}}, data: {MODE: production, on: "é\n"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: web, labels: {app: web}}, data: {token: c2FtcGxlLXRva2Vu}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {app: web}}}
---
# Fields that are missing.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: missing-fields}
spec:
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers: [{name: db, image: postgres}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: missing-fields}
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: report, image: "shop/report:latest"}]
---
{apiVersion: batch/v1, kind: Job, metadata: {name: missing-fields}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: job, image: "busybox:1"}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: missing-fields}, spec: {containers: [{name: shell, image: "busybox:1"}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: missing-fields}, spec: {type: ExternalName, externalName: db.example.com}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: missing-fields}}
---
{apiVersion: v1, kind: Secret, metadata: {name: missing-fields}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: missing-fields, namespace: other}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: missing-fields}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: "missing:fields"}, roleRef: {kind: ClusterRole, name: view}}
---
# Fields that are null, as templates leave them.
apiVersion: apps/v1
kind: Deployment
metadata: {name: null-fields, labels: null, annotations: null}
spec:
  replicas: null
  selector:
    matchLabels: {app: nulls}
  template:
    metadata:
      labels: {app: nulls}
      annotations: null
    spec:
      initContainers: null
      containers: [{name: app, image: "app:1", env: null, args: null, resources: null, securityContext: null}]
      volumes: null
      nodeSelector: null
      tolerations: null
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: null-fields, labels: null, annotations: null}, data: null}
---
{apiVersion: v1, kind: Namespace, metadata: {name: null-fields, labels: null}}
---
# Kinds that nobody knows, one of them with a well-known name.
{apiVersion: example.com/v1, kind: Gadget, metadata: {name: unknown-kind}, spec: {size: 9007199254740993, ratio: 0.5, parts: [null, []]}}
---
{apiVersion: example.com/v1, kind: Gadget, metadata: {name: no-spec}}
---
{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {name: unknown-kind}, spec: {template: {spec: {containers: [{image: "app:1"}]}}}}
