apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
spec:
  jobTemplate:
    spec:
      template:
        spec:
          nodeSelector:
            disk: ssd
          containers:
          - name: job
            image: mirror.test/job
            args:
            - --quiet
            - "true"
            - --audit
            - "true"
            ports:
            - containerPort: 9090
            - containerPort: 80
          volumes:
          - name: scratch
            emptyDir: {}
        metadata:
          labels:
            first: job
---
apiVersion: example.test/v1
kind: Fleet
metadata:
  name: two-pools
spec:
  pools:
  - template:
      spec:
        containers:
        - name: a
          image: mirror.test/a
          ports:
          - containerPort: 9090
          - containerPort: 80
          args:
          - --audit
          - "true"
      metadata:
        labels:
          first: a
  - template:
      spec:
        containers:
        - name: no-image
          args:
          - --audit
          - "true"
          ports:
          - containerPort: 9090
      metadata:
        labels:
          first: no-image
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: no-pods
