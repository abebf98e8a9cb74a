# The first manifest of each sequence. `$POD` stands for the first document. No workload here starts a pod.
metadata: {labels: {app: a}}
spec:
  serviceAccountName: a
  containers:
    - name: a
      image: app
      ports: [{name: a, containerPort: 80}]
      env: [{name: a, value: a}, {name: b, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
      livenessProbe: {httpGet: {port: 80}}
      resources: {limits: {cpu: 1}}
      securityContext: {seccompProfile: {type: RuntimeDefault}}
      volumeMounts: [{name: a, mountPath: /a}]
  volumes: [{name: a}, {name: b, configMap: {name: b}}]
---
{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 0, selector: {matchLabels: {app: a}}, template: $POD}}
---
apiVersion: apps/v1
kind: Deployment
spec:
  replicas: 0
  strategy: {type: RollingUpdate}
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {serviceAccount: a, containers: [{name: a, image: 'app:1'}]}}
---
apiVersion: apps/v1
kind: StatefulSet
spec: {replicas: 0, updateStrategy: {type: RollingUpdate}, selector: {matchLabels: {app: a}}, template: $POD}
---
apiVersion: apps/v1
kind: DaemonSet
spec: {updateStrategy: {type: RollingUpdate}, selector: {matchLabels: {app: a}}, template: $POD}
---
apiVersion: batch/v1
kind: CronJob
spec:
  suspend: true
  schedule: '@daily'
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, serviceAccountName: a, containers: [{name: a, image: app}]}}}}
---
{apiVersion: batch/v1, kind: Job, spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: a, image: app}]}}}}
---
{apiVersion: v1, kind: Service, spec: {type: ClusterIP, selector: {app: a}, ports: [{name: a, port: 80}]}}
---
{apiVersion: v1, kind: Service, spec: {type: LoadBalancer, sessionAffinity: ClientIP, ports: [{port: 80, targetPort: 8080}]}}
---
{apiVersion: v1, kind: ConfigMap, data: {a: a, b: b}}
---
{apiVersion: v1, kind: Secret, data: {a: YWFh}}
---
{apiVersion: v1, kind: ServiceAccount, imagePullSecrets: [{name: a}]}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {podSelector: {}, egress: [{ports: [{port: 80}]}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {minAvailable: 1, selector: {matchLabels: {app: none}}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
spec: {maxReplicas: 30, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: none}, behavior: {scaleUp: {selectPolicy: Min}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, rules: [{apiGroups: [a], resources: [a], verbs: [a]}]}
---
{apiVersion: $NS.test/v1beta1, kind: Gadget, spec: {sync: {heal: true}, source: {git: {url: a}}, parts: [{name: a}]}}
---
{apiVersion: $NS.test/v1, kind: Gadget, spec: {mode: Fast, fast: {factor: 2}, tags: [a, b], selector: {a: a}}}
