# clawherd's config.yml. `helm upgrade` applies a change to it without restarting the pod.
config:
  agents:
    defaults:
      sandbox:
        mode: all
        scope: session
        docker:
          # The gateway's default image is in no registry. This one has the python3 that its file tools need.
          image: python:3.13-slim-bookworm
          memory: 512m
          pidsLimit: 256
  clawherd:
    pullImages: true # the engine starts empty, and the gateway never pulls
    keepWarm: [agent:main:main] # so that the pull does not wait for a first turn

# Variables for the gateway and for clawherd, which must fill in ${NAME} alike.
env: []
envFrom: [] # provider keys: [{secretRef: {name: provider-keys}}]

gateway:
  image:
    repository: ghcr.io/openclaw/openclaw
    tag: 2026.9.6
    pullPolicy: IfNotPresent
  # A Secret with the key OPENCLAW_GATEWAY_TOKEN. Without one, the chart makes a token and keeps it across upgrades.
  tokenSecret: ""
  # The first openclaw.json. The gateway edits that file itself, so later changes here are not applied.
  # It is stored in a ConfigMap: write ${NAME} in the place of a secret.
  initialConfig:
    gateway:
      mode: local
      auth: {mode: token}
      controlUi:
        allowedOrigins: [http://127.0.0.1:18789, http://localhost:18789]
  resources:
    requests: {cpu: 250m, memory: 1Gi}
    limits: {memory: 3Gi}
  extraVolumeMounts: []

engine:
  image:
    repository: docker
    tag: 28-dind
    pullPolicy: IfNotPresent
  extraArgs: [] # for dockerd, such as --registry-mirror=URL
  # Under runc this is root on the node. Set runtimeClassName to confine it.
  securityContext:
    privileged: true
    runAsUser: 0
    runAsGroup: 0
    runAsNonRoot: false
    seccompProfile: {type: Unconfined}
  # Request room for the sandboxes too: the scheduler does not see them.
  resources:
    requests: {cpu: 250m, memory: 1Gi}
  extraVolumeMounts: []

clawherd:
  # No registry has this image: build it, and push it to yours.
  image:
    repository: clawherd
    tag: "" # the chart's appVersion
    pullPolicy: IfNotPresent
  # A kubernetes.io/dockerconfigjson Secret, for pulling sandbox images.
  registrySecret: ""
  resources:
    requests: {cpu: 25m, memory: 96Mi}
    limits: {memory: 512Mi}
  extraVolumeMounts: []

# The gateway's home: config, sessions and workspaces. Kubernetes does not let an upgrade change these.
persistence:
  size: 10Gi
  storageClassName: ""

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch # otherwise each start opens the gateway's private files to the group
  seccompProfile: {type: RuntimeDefault}

# For every container but the engine's.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

runtimeClassName: "" # such as kata or sysbox-runc
hostUsers: true

networkPolicy:
  enabled: true
  # NetworkPolicy peers. With none, only `kubectl port-forward` reaches that port.
  gatewayFrom: []
  metricsFrom: []
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    # The internet, but not the cluster, other tenants or the cloud's metadata service.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
  extraEgress: []

monitoring:
  podMonitor: false
  # These two cover every cell, so turn them on in one release only.
  prometheusRule: false
  dashboard: false # a ConfigMap labelled grafana_dashboard
  labels: {} # what your Prometheus selects by

extraVolumes: []
imagePullSecrets: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
