apiVersion: v1
kind: ConfigMap
metadata:
  name: a
data:
  k: one
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: b
data:
  k: two
---
apiVersion: v1
kind: Secret
metadata:
  name: s
stringData:
  k: three
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: by-volume
spec:
  template:
    spec:
      volumes:
      - name: v
        configMap:
          name: a
    metadata:
      annotations:
        weft.dev/config-hash: "4f1f7fd3ecc28b4c481a9c0bd4e7f0e8"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: by-env
spec:
  template:
    spec:
      containers:
      - name: c
        envFrom:
        - configMapRef:
            name: a
    metadata:
      annotations:
        weft.dev/config-hash: "4f1f7fd3ecc28b4c481a9c0bd4e7f0e8"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: another
spec:
  template:
    spec:
      volumes:
      - name: v
        projected:
          sources:
          - configMap:
              name: b
    metadata:
      annotations:
        weft.dev/config-hash: "5180faa5675e59d0ad57e78825a8cd7e"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: secret
spec:
  template:
    spec:
      volumes:
      - name: v
        secret:
          secretName: s
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: not-in-the-set
spec:
  template:
    spec:
      volumes:
      - name: v
        configMap:
          name: z
