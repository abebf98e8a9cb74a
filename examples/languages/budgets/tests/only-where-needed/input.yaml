apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: single}
spec:
  replicas: 1
  selector: {matchLabels: {app: single}}
  template: {metadata: {labels: {app: single}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: covered}
spec:
  replicas: 2
  selector: {matchLabels: {app: covered}}
  template: {metadata: {labels: {app: covered}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: own}
spec: {minAvailable: 1, selector: {matchLabels: {app: covered}}}
