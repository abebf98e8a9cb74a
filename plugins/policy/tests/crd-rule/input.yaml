apiVersion: example.com/v1
kind: Widget
metadata: {name: small, namespace: shop}
spec: {min: 5}
