{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "clawherd.name" . }}
  labels: {{- include "clawherd.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "clawherd.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- /* A rule with an empty `from` would admit everyone. */}}
  {{- $ingress := list }}
  {{- range $port, $peers := dict "18789" .Values.networkPolicy.gatewayFrom "9477" .Values.networkPolicy.metricsFrom }}
  {{- if $peers }}
  {{- $ingress = append $ingress (dict "from" $peers "ports" (list (dict "port" (atoi $port)))) }}
  {{- end }}
  {{- end }}
  ingress: {{ toJson $ingress }}
  egress: {{ concat .Values.networkPolicy.egress .Values.networkPolicy.extraEgress | toJson }}
{{- end }}
