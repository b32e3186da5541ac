# The gateway and clawherd on one host. Copy env.example to .env first. See docs/deploy.md.
name: openclaw

services:
  # It depends on no other service, so that a fault in clawherd never stops it.
  openclaw-gateway:
    build:
      dockerfile: gateway.Dockerfile
      args: [OPENCLAW_IMAGE, DOCKER_CLI_IMAGE]
    command: [node, dist/index.js, gateway, --bind, lan, --port, "18789"]
    user: ${OPENCLAW_USER:-1000:1000}
    group_add:
      - ${DOCKER_GID}
    environment:
      HOME: /home/node
      OPENCLAW_GATEWAY_TOKEN: ${OPENCLAW_GATEWAY_TOKEN:?set it to the output of openssl rand -hex 32}
    # Binds, not named volumes: the gateway refuses to give a sandbox a folder that is in a volume.
    volumes:
      - type: bind
        source: ${OPENCLAW_CONFIG_DIR}
        target: /home/node/.openclaw
        bind: {create_host_path: false}
      - type: bind
        source: ${OPENCLAW_WORKSPACE_DIR:-${OPENCLAW_CONFIG_DIR}/workspace}
        target: /home/node/.openclaw/workspace
        bind: {create_host_path: false}
      - type: bind
        source: ${OPENCLAW_AUTH_PROFILE_SECRET_DIR:-${OPENCLAW_CONFIG_DIR}-auth-profile-secrets}
        target: /home/node/.config/openclaw
        bind: {create_host_path: false}
      - type: bind
        source: ${OPENCLAW_DOCKER_SOCKET:-/var/run/docker.sock}
        target: /var/run/docker.sock
        bind: {create_host_path: false}
    tmpfs:
      - /home/node/.cache:mode=1777 # the image's home belongs to uid 1000, whatever OPENCLAW_USER is
    ports:
      - 127.0.0.1:${OPENCLAW_GATEWAY_PORT:-18789}:18789
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    init: true
    restart: unless-stopped

  clawherd:
    extends: {file: compose.clawherd.yaml, service: clawherd}
    build: ..

  prometheus:
    profiles: [monitoring]
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../charts/clawherd/files/alerts.yaml:/etc/prometheus/clawherd-alerts.yaml:ro
      - prometheus:/prometheus
    ports:
      - 127.0.0.1:${PROMETHEUS_PORT:-9090}:9090
    restart: unless-stopped

  grafana:
    profiles: [monitoring]
    image: ${GRAFANA_IMAGE:-grafana/grafana:12.1.0}
    environment:
      # Anyone on this host may look, and nobody can log in: there is no default password to forget.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/clawherd.json
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/clawherd.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/clawherd.yaml:ro
      - ../charts/clawherd/files/dashboard.json:/etc/grafana/dashboards/clawherd.json:ro
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000
    restart: unless-stopped

volumes:
  prometheus:
