apiVersion: v1
kind: ConfigMap
metadata:
  name: a
data:
  k: one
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
        weft.dev/config-hash: "31709b6b98a27308930afdf62d738791"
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
    metadata:
      annotations:
        weft.dev/config-hash: fc7f2c9479a7e470160b1d16d2d7f3d5
