apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      containers:
        - name: db
          image: {{ .Values.image | quote }}
          envFrom: [{secretRef: {name: {{ .Release.Name }}}}]
      volumes:
        - {name: data, emptyDir: {sizeLimit: {{ .Values.storage }}}}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  selector: {app: {{ .Release.Name }}}
  ports: [{port: 5432}]
