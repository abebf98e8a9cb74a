# Objects with many fields that have defaults, or that vanish at their zero value.
apiVersion: v1
kind: Pod
metadata: {name: pod, labels: {a: b}, annotations: {c: d}}
spec:
  hostNetwork: true
  hostPID: true
  automountServiceAccountToken: true
  serviceAccountName: default
  nodeSelector: {disk: ssd}
  tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 5}]
  initContainers: [{name: init, image: "a:1", resources: {limits: {cpu: "2"}}}]
  containers:
    - name: main
      image: "a:1"
      ports: [{containerPort: 80, protocol: UDP}]
      resources: {limits: {cpu: "4", memory: 8Gi}, requests: {cpu: 100m}}
      volumeMounts: [{name: scratch, mountPath: /tmp, readOnly: true}]
  volumes: [{name: scratch, emptyDir: {sizeLimit: 1Gi}}]
---
apiVersion: v1
kind: PodTemplate
metadata: {name: containers}
template:
  metadata: {labels: {a: b}}
  spec:
    serviceAccount: old
    terminationGracePeriodSeconds: 5
    enableServiceLinks: true
    dnsConfig: {options: [{name: ndots, value: "2"}]}
    securityContext: {runAsUser: 1, runAsNonRoot: true, sysctls: [{name: kernel.shm_rmid_forced, value: "1"}]}
    containers:
      - name: main
        image: "a:1"
        imagePullPolicy: Never
        args: [a, ""]
        tty: true
        workingDir: /app
        ports: [{containerPort: 80, hostPort: 80}]
        env:
          - {name: A, value: a}
          - {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          - {name: C, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
          - {name: D, valueFrom: {secretKeyRef: {name: s, key: k, optional: true}}}
        resources: {limits: {cpu: "4"}, requests: {memory: 1Mi}}
        securityContext: {privileged: true, capabilities: {drop: [ALL]}}
        livenessProbe: {httpGet: {port: 80, path: /up, httpHeaders: [{name: A, value: b}]}, initialDelaySeconds: 3, periodSeconds: 3}
        readinessProbe: {grpc: {port: 81}, timeoutSeconds: 2, failureThreshold: 1}
        lifecycle: {preStop: {httpGet: {port: 80}}, postStart: {sleep: {seconds: 1}}}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: volumes}
template:
  spec:
    containers: [{name: main, image: a}]
    volumes:
      - {name: a, configMap: {name: a, defaultMode: 256}}
      - {name: b, secret: {secretName: b, optional: true}}
      - {name: c, hostPath: {path: /c, type: Directory}}
      - {name: d, downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}}
      - {name: e, projected: {sources: [{serviceAccountToken: {path: t}}]}}
      - {name: f, persistentVolumeClaim: {claimName: f, readOnly: true}}
      - {name: g, csi: {driver: g.example.com, readOnly: true, fsType: xfs, volumeAttributes: {a: b}}}
      - {name: h, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}
      - {name: i, rbd: {monitors: [m], image: i}}
      - {name: j}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: deployment}
spec:
  replicas: 2
  paused: true
  minReadySeconds: 3
  revisionHistoryLimit: 2
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 2}}
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: a}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: stateful-set}
spec:
  serviceName: s
  ordinals: {start: 1}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: a}]}}
  volumeClaimTemplates:
    - {metadata: {name: d}, spec: {storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: daemon-set}
spec:
  updateStrategy: {type: OnDelete}
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: a}]}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: replica-set}
spec:
  selector: {matchLabels: {a: b}}
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: a}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: job, labels: {c: d}}
spec:
  parallelism: 2
  backoffLimit: 1
  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
  template: {metadata: {labels: {a: b}}, spec: {restartPolicy: Never, containers: [{name: main, image: a}]}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: cron-job}
spec:
  schedule: "0 0 30 2 *"
  suspend: true
  failedJobsHistoryLimit: 2
  jobTemplate: {spec: {backoffLimit: 1, template: {spec: {restartPolicy: Never, containers: [{name: main, image: a}]}}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: autoscaler}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}
  minReplicas: 2
  maxReplicas: 5
  metrics: [{type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: "0.5"}}}]
  behavior: {scaleDown: {stabilizationWindowSeconds: 60}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: budget}
spec: {minAvailable: 1, selector: {matchLabels: {a: b}}}
---
apiVersion: v1
kind: Service
metadata: {name: service}
spec:
  selector: {a: b}
  sessionAffinity: ClientIP
  publishNotReadyAddresses: true
  ports: [{name: a, port: 80, targetPort: 8080}, {name: b, port: 53, protocol: UDP, targetPort: dns}]
---
apiVersion: v1
kind: Service
metadata: {name: balancer}
spec: {type: LoadBalancer, externalTrafficPolicy: Local, allocateLoadBalancerNodePorts: true, externalIPs: [192.0.2.1], ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: headless}
spec: {type: ClusterIP, clusterIP: None, selector: {a: b}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: alias}
spec: {type: ExternalName, externalName: example.com, ports: [{port: 80}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: ingress}
spec:
  ingressClassName: a
  tls: [{hosts: [example.com], secretName: s}]
  rules: [{host: example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]}}]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: $NS-ingress-class}
spec: {controller: example.com/a, parameters: {kind: A, name: a}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: network-policy}
spec:
  podSelector: {matchLabels: {a: b}}
  ingress: [{from: [{namespaceSelector: {}}], ports: [{port: 80}]}]
  egress: [{to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}]}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: config-map, labels: {a: b}, finalizers: [example.com/a]}
data: {a: b, paused: c}
binaryData: {d: ZQ==}
---
apiVersion: v1
kind: Secret
metadata: {name: secret}
data: {a: c2VjcmV0LW9uZQ==}
stringData: {b: secret-two}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: account}
automountServiceAccountToken: true
imagePullSecrets: [{name: a}]
---
apiVersion: v1
kind: Namespace
metadata: {name: $NS-namespace, labels: {a: b}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: quota}
spec: {hard: {cpu: "10", memory: 1Gi}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: range}
spec: {limits: [{type: Container, max: {cpu: "8"}, min: {memory: "1"}}]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: claim}
spec: {storageClassName: a, volumeName: v, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: $NS-volume}
spec: {storageClassName: a, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], csi: {driver: a.example.com, volumeHandle: h, readOnly: true, fsType: xfs}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: $NS-storage-class}
provisioner: example.com/a
allowVolumeExpansion: true
parameters: {a: b}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: $NS-priority}
value: 5
description: a
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: role}
rules: [{apiGroups: [""], resources: [pods], resourceNames: [a], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $NS-cluster-role}
rules: [{nonResourceURLs: [/a], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: role-binding}
roleRef: {kind: Role, name: a}
subjects: [{kind: User, name: a}, {kind: ServiceAccount, name: b, apiGroup: ""}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: $NS-cluster-role-binding}
roleRef: {kind: ClusterRole, name: a}
subjects: [{kind: Group, name: a}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: $NS-mutating}
webhooks:
  - name: a.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {name: a, namespace: a}}
    rules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [nothings]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $NS-validating}
webhooks: [{name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {name: a, namespace: a}}}]
