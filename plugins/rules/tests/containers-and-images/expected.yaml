apiVersion: v1
kind: Pod
metadata:
  name: web
  annotations:
    profile.test/app: default
    profile.test/proxy: default
    profile.test/setup: default
  labels:
    pod.test/containers: "3"
spec:
  initContainers:
  - name: setup
    image: mirror.test/library/busybox:1.36
  containers:
  - name: app
    image: quay.io/team/app:2@sha256:00
    env:
    - name: MODE
      value: own
    - name: WHO
      value: app-0 ${HOME}
  - name: proxy
    image: mirror.test/team/proxy:latest
    env:
    - name: MODE
      value: default
    - name: WHO
      value: proxy-1 ${HOME}
