{{- $live := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  POSTGRES_PASSWORD: {{ dig "data" "POSTGRES_PASSWORD" (randAlphaNum 24 | b64enc) $live | quote }}
