apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  jobTemplate:
    spec:
      template:
        spec:
          nodeSelector: {disk: ssd}
          containers: [{name: job, image: job, args: [--quiet, "true"], ports: [{containerPort: 80}]}]
          volumes: [{name: scratch, emptyDir: {}}]
---
apiVersion: example.test/v1
kind: Fleet
metadata: {name: two-pools}
spec:
  pools:
    - template: {spec: {containers: [{name: a, image: a, ports: [{containerPort: 80}]}]}}
    - template: {spec: {containers: [{name: no-image}]}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: no-pods}
