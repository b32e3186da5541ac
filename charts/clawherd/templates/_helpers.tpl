{{/* A StatefulSet's name may have 52 characters. */}}
{{- define "clawherd.name" -}}
{{- ternary .Release.Name (printf "%s-clawherd" .Release.Name) (contains "clawherd" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "clawherd.selector" -}}
app.kubernetes.io/name: clawherd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "clawherd.labels" -}}
{{ include "clawherd.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{- define "clawherd.monitoringLabels" -}}
{{ merge (include "clawherd.labels" . | fromYaml) .Values.monitoring.labels | toYaml }}
{{- end }}

{{- define "clawherd.tokenSecret" -}}
{{ .Values.gateway.tokenSecret | default (include "clawherd.name" .) }}
{{- end }}

{{- define "clawherd.image" -}}
image: {{ printf "%s:%s" .repository .tag | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}

{{/* clawherd cannot inspect a gateway that is not on its engine, so it gets the same variables. Ends inside `env`. */}}
{{- define "clawherd.sharedEnvironment" -}}
envFrom: {{ toJson .Values.envFrom }}
env:
  - {name: HOME, value: /home/node}
  - {name: DOCKER_HOST, value: "unix:///run/engine/docker.sock"}
  - name: OPENCLAW_GATEWAY_TOKEN
    valueFrom:
      secretKeyRef: {name: {{ include "clawherd.tokenSecret" . | quote }}, key: OPENCLAW_GATEWAY_TOKEN}
  {{- range .Values.env }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* Sandboxes bind folders by the gateway's paths, so every container has the home at the same place. */}}
{{- define "clawherd.sharedMounts" -}}
- {name: home, mountPath: /home/node}
- {name: engine-socket, mountPath: /run/engine}
{{- range .extraVolumeMounts }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{- define "clawherd.container" -}}
{{ include "clawherd.image" (merge (deepCopy .Values.clawherd.image) (dict "tag" .Chart.AppVersion)) }}
{{ include "clawherd.sharedEnvironment" . }}
  - {name: CLAWHERD_CONFIG, value: /etc/clawherd/config.yml}
  - {name: DOCKER_CONFIG, value: /etc/registry}
securityContext: {{ toJson .Values.securityContext }}
resources: {{ toJson .Values.clawherd.resources }}
volumeMounts:
  {{- include "clawherd.sharedMounts" .Values.clawherd | nindent 2 }}
  {{- /* The whole folder: a subPath mount never sees an update. */}}
  - {name: config, mountPath: /etc/clawherd, readOnly: true}
  {{- if .Values.clawherd.registrySecret }}
  - {name: registry, mountPath: /etc/registry, readOnly: true}
  {{- end }}
{{- end }}
