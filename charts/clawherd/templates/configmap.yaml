apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "clawherd.name" . }}
  labels: {{- include "clawherd.labels" . | nindent 4 }}
data:
  config.yml: | {{- toYaml .Values.config | nindent 4 }}
  openclaw.json: | {{- toPrettyJson .Values.gateway.initialConfig | nindent 4 }}
