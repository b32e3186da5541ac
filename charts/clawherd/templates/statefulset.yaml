apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "clawherd.name" . }}
  labels: {{- include "clawherd.labels" . | nindent 4 }}
spec:
  replicas: 1 # a state folder has one gateway; more tenants are more releases
  serviceName: {{ include "clawherd.name" . }}
  podManagementPolicy: Parallel # so that an upgrade can replace a pod that is not ready
  selector:
    matchLabels: {{- include "clawherd.selector" . | nindent 6 }}
  template:
    metadata:
      # No checksum of the config and no chart version: either would restart the pod.
      labels: {{- include "clawherd.selector" . | nindent 8 }}
      annotations: {{ merge (dict "kubectl.kubernetes.io/default-container" "clawherd") .Values.podAnnotations | toJson }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # a Service named clawherd or openclaw-gateway would set their variables
      terminationGracePeriodSeconds: 60
      securityContext: {{ toJson .Values.podSecurityContext }}
      {{- if not .Values.hostUsers }}
      hostUsers: false
      {{- end }}
      {{- range $key := list "runtimeClassName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      initContainers:
        # The gateway's image has no docker command. And it runs no tool while /tmp is as an emptyDir comes:
        # writable by all, but not sticky.
        - name: prepare
          {{- include "clawherd.image" .Values.engine.image | nindent 10 }}
          command:
            - sh
            - -ec
            - |
              mkdir -p /gateway/bin /gateway/tmp
              chmod 1777 /gateway/tmp
              cp -f "`command -v docker`" /gateway/bin/docker
          securityContext: {{ toJson .Values.securityContext }}
          resources: {{ toJson .Values.clawherd.resources }}
          volumeMounts:
            - {name: gateway-files, mountPath: /gateway}
            {{- range .Values.engine.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
        - name: publish
          command:
            - sh
            - -c
            - | {{- .Files.Get "files/publish.sh" | trim | nindent 14 }}
          {{- include "clawherd.container" . | nindent 10 }}
        # No startup or readiness probe: they would make the gateway wait for this container.
        - name: clawherd
          restartPolicy: Always
          # The kubelet starts the gateway once it has seen this one running, which it might miss if it failed at once.
          command: [sh, -c, sleep 3 && exec clawherd run --json]
          ports:
            - {name: metrics, containerPort: 9477}
          livenessProbe:
            httpGet: {path: /healthz, port: 9477}
            initialDelaySeconds: 15
            periodSeconds: 20
            timeoutSeconds: 10
          {{- include "clawherd.container" . | nindent 10 }}
      containers:
        - name: gateway
          {{- include "clawherd.image" .Values.gateway.image | nindent 10 }}
          args: [node, dist/index.js, gateway, --bind, lan, --port, "18789"]
          {{- include "clawherd.sharedEnvironment" . | nindent 10 }}
          ports:
            - {name: gateway, containerPort: 18789}
          startupProbe:
            httpGet: {path: /healthz, port: gateway}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 200
          readinessProbe:
            httpGet: {path: /startupz, port: gateway}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: gateway}
            periodSeconds: 30
            timeoutSeconds: 10
          securityContext: {{ toJson .Values.securityContext }}
          resources: {{ toJson .Values.gateway.resources }}
          volumeMounts:
            {{- include "clawherd.sharedMounts" .Values.gateway | nindent 12 }}
            - {name: gateway-files, subPath: bin, mountPath: /usr/local/sbin, readOnly: true}
            - {name: gateway-files, subPath: tmp, mountPath: /tmp}
        # Not a native sidecar: one that cannot start would hold the gateway back.
        - name: engine
          {{- include "clawherd.image" .Values.engine.image | nindent 10 }}
          args:
            - dockerd # named, or the image's entry point also listens on TCP
            - --host=unix:///run/engine/docker.sock
            - --group={{ .Values.podSecurityContext.runAsGroup | int64 }}
            {{- range .Values.engine.extraArgs }}
            - {{ quote . }}
            {{- end }}
          securityContext: {{ toJson .Values.engine.securityContext }}
          resources: {{ toJson .Values.engine.resources }}
          volumeMounts:
            {{- include "clawherd.sharedMounts" .Values.engine | nindent 12 }}
            - {name: engine-data, mountPath: /var/lib/docker}
      volumes:
        - name: config
          configMap: {name: {{ include "clawherd.name" . }}}
        - {name: gateway-files, emptyDir: {}}
        - {name: engine-socket, emptyDir: {}}
        - {name: engine-data, emptyDir: {}}
        {{- with .Values.clawherd.registrySecret }}
        - name: registry
          secret:
            secretName: {{ quote . }}
            optional: true # a missing Secret fails pulls, not the pod
            items: [{key: .dockerconfigjson, path: config.json}]
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: home
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.persistence.size }}}
