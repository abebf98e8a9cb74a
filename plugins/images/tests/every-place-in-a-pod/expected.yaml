apiVersion: batch/v1
kind: CronJob
metadata:
  name: c
spec:
  jobTemplate:
    spec:
      template:
        spec:
          initContainers:
          - name: a
            image: shop/core@sha256:11
          containers:
          - name: b
            image: shop/core@sha256:11
          volumes:
          - name: c
            image:
              reference: shop/core@sha256:11
