apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: c}
spec: {volumeName: v, resources: {requests: {storage: 2Gi}}}
