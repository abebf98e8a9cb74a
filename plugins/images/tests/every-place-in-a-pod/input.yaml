apiVersion: batch/v1
kind: CronJob
metadata: {name: c}
spec:
  jobTemplate:
    spec:
      template:
        spec:
          initContainers: [{name: a, image: "shop/api:1"}]
          containers: [{name: b, image: "shop/api:1"}]
          volumes: [{name: c, image: {reference: "shop/api:1"}}]
