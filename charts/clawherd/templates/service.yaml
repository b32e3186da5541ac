apiVersion: v1
kind: Service
metadata:
  name: {{ include "clawherd.name" . }}
  labels: {{- include "clawherd.labels" . | nindent 4 }}
spec:
  selector: {{- include "clawherd.selector" . | nindent 4 }}
  # A pod is not ready while any container is down, and the gateway must stay reachable without the other two.
  publishNotReadyAddresses: true
  ports:
    - {name: gateway, port: 18789, targetPort: gateway}
