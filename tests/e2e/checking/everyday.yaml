# Sound objects with the kinds and fields that the corpus has few of. `$NS` makes cluster-wide names unique.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, labels: {app: db}, annotations: {example.com/note: text}, finalizers: [example.com/keep]}
spec:
  serviceName: db
  replicas: 2
  podManagementPolicy: Parallel
  updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  selector: {matchExpressions: [{key: app, operator: In, values: [db]}]}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers:
      - name: db
        image: db:1
        ports: [{name: sql, containerPort: 5432, hostPort: 5432}]
        volumeMounts: [{name: data, mountPath: /data, subPath: db}]
        lifecycle: {preStop: {exec: {command: [stop]}}}
        startupProbe: {tcpSocket: {port: sql}, failureThreshold: 30}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: scheduled}
spec:
  minReadySeconds: 5
  progressDeadlineSeconds: 60
  strategy: {rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: "web:1"}]
      hostname: web
      dnsPolicy: None
      dnsConfig: {nameservers: [127.0.0.53], options: [{name: ndots, value: "1"}]}
      hostAliases: [{ip: 127.0.0.2, hostnames: [db.test]}]
      imagePullSecrets: [{name: registry}]
      tolerations: [{key: spot, operator: Equal, value: "yes", effect: NoExecute, tolerationSeconds: 5}]
      topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - {weight: 1, podAffinityTerm: {topologyKey: zone, labelSelector: {matchLabels: {app: web}}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: mounted}
spec:
  updateStrategy: {rollingUpdate: {maxUnavailable: 10%}}
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      securityContext: {fsGroup: 1, sysctls: [{name: net.core.somaxconn, value: "9"}], seccompProfile: {type: RuntimeDefault}}
      initContainers: [{name: proxy, image: "proxy:1", restartPolicy: Always, readinessProbe: {grpc: {port: 9}}}]
      containers:
      - name: agent
        image: agent:1
        resources: {requests: {cpu: 0.5, example.com/gpu: 1}, limits: {cpu: "1", example.com/gpu: 1}}
        envFrom: [{prefix: A_, configMapRef: {name: settings}}]
        env:
        - {name: KEY, valueFrom: {secretKeyRef: {name: tls, key: tls.key}}}
        - {name: APP, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}
        - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}}
        livenessProbe: {httpGet: {port: 80, scheme: HTTP, httpHeaders: [{name: X-Probe, value: a}]}}
      volumes:
      - {name: settings, configMap: {name: settings, defaultMode: 256, items: [{key: a, path: b}]}}
      - {name: logs, hostPath: {path: /var/log, type: Directory}}
      - {name: scratch, emptyDir: {sizeLimit: 1Gi}}
      - {name: share, nfs: {server: nfs.test, path: /share}}
      - {name: claim, persistentVolumeClaim: {claimName: data}}
      - name: all
        projected:
          sources:
          - serviceAccountToken: {path: token, expirationSeconds: 3600}
          - downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: 0 3 * * mon-fri
  concurrencyPolicy: Forbid
  failedJobsHistoryLimit: 1
  jobTemplate:
    spec:
      backoffLimit: 1
      ttlSecondsAfterFinished: 60
      template: {spec: {restartPolicy: Never, containers: [{name: job, image: "job:1", args: [run]}]}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 5
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}]
  behavior: {scaleDown: {stabilizationWindowSeconds: 60, policies: [{type: Pods, value: 1, periodSeconds: 60}]}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: 50%, selector: {matchLabels: {app: web}}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  loadBalancerSourceRanges: [127.0.0.0/8]
  selector: {app: web}
  ports: [{name: http, port: 80, targetPort: 8080, appProtocol: http}, {name: dns, port: 53, protocol: UDP}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  ingressClassName: nginx
  tls: [{hosts: ["*.shop.test"], secretName: tls}]
  rules:
  - host: www.shop.test
    http: {paths: [{path: /api, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: web}
spec:
  podSelector: {}
  policyTypes: [Egress]
  egress: [{to: [{ipBlock: {cidr: 127.0.0.0/8, except: [127.1.0.0/16]}}], ports: [{port: 100, endPort: 200}]}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
immutable: true
data: {a: b}
binaryData: {c: AAEC}
---
apiVersion: v1
kind: Secret
metadata: {name: tls}
type: kubernetes.io/tls
data: {tls.crt: bWFkZS11cC1jZXJ0aWZpY2F0ZQ==}
stringData: {tls.key: made-up-key}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], storageClassName: fast, volumeMode: Filesystem, resources: {requests: {storage: 1Gi}}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: $NS}
provisioner: example.com/disk
reclaimPolicy: Retain
parameters: {type: fast}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: quota}
spec: {hard: {requests.cpu: "4", count/jobs.batch: 10}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gears.$NS.test}
spec:
  group: $NS.test
  scope: Namespaced
  names: {kind: Gear, plural: gears}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [teeth]
            oneOf: [{required: [steel]}, {required: [brass]}]
            properties:
              teeth: {type: integer, format: int32, minimum: 3, maximum: 100}
              steel: {type: string, pattern: "^[a-z]+$", maxLength: 10}
              brass: {type: boolean}
              finish: {type: string, enum: [matt, gloss], default: matt}
              made: {type: string, format: date-time}
              size: {x-kubernetes-int-or-string: true}
              notes: {type: object, x-kubernetes-preserve-unknown-fields: true}
              tags: {type: array, minItems: 1, x-kubernetes-list-type: set, items: {type: string}}
              holes:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [id]
                items: {type: object, required: [id], properties: {id: {type: string}, width: {type: number}}}
---
apiVersion: $NS.test/v1
kind: Gear
metadata: {name: gear, labels: {a: b}}
spec:
  teeth: 12
  steel: hard
  finish: gloss
  made: "2030-01-31T12:00:00Z"
  size: 5
  notes: {any: [thing]}
  tags: [a, b]
  holes: [{id: a, width: 1.5}]
