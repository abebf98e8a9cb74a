apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  initContainers: [{name: setup, image: "busybox:1.36"}]
  containers:
    - {name: app, image: "quay.io/team/app:2@sha256:00", env: [{name: MODE, value: own}]}
    - {name: proxy, image: team/proxy}
