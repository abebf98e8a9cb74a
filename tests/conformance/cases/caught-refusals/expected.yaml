apiVersion: v1
kind: ConfigMap
metadata: {name: c, namespace: shop}
