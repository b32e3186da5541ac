{{- if .Values.monitoring.podMonitor }}
{{- if and .Values.networkPolicy.enabled (not .Values.networkPolicy.metricsFrom) }}
{{- fail "monitoring.podMonitor needs networkPolicy.metricsFrom, or the policy blocks every scrape" }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "clawherd.name" . }}
  labels: {{- include "clawherd.monitoringLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "clawherd.selector" . | nindent 6 }}
  jobLabel: app.kubernetes.io/name
  podMetricsEndpoints:
    - port: metrics
      relabelings:
        # A name that outlives the pod's address.
        - {action: replace, targetLabel: instance, replacement: {{ .Release.Namespace }}/{{ .Release.Name }}}
{{- end }}
{{- if .Values.monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "clawherd.name" . }}
  labels: {{- include "clawherd.monitoringLabels" . | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "clawherd.name" . }}-dashboard
  labels:
    {{- include "clawherd.monitoringLabels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  clawherd.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
