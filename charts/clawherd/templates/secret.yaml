{{- if not .Values.gateway.tokenSecret }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace (include "clawherd.name" .) }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "clawherd.name" . }}
  labels: {{- include "clawherd.labels" . | nindent 4 }}
data:
  OPENCLAW_GATEWAY_TOKEN: {{ dig "data" "OPENCLAW_GATEWAY_TOKEN" (randAlphaNum 48 | b64enc) $existing }}
{{- end }}
