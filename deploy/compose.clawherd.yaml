# Adds clawherd to OpenClaw's own Compose project, whose .env already has the two folders. See docs/deploy.md.
services:
  clawherd:
    image: ${CLAWHERD_IMAGE:-clawherd:0.1.0}
    pull_policy: never
    user: ${OPENCLAW_USER:-1000:1000} # the gateway's: its databases are private to it
    group_add:
      - ${DOCKER_GID:?set it to the output of stat -c %g /var/run/docker.sock}
    volumes:
      # Without create_host_path, the engine would make a mistyped folder, owned by root.
      - type: bind
        source: ${OPENCLAW_CONFIG_DIR:?set it to the gateway's state folder on the host}
        target: /home/node/.openclaw
        bind: {create_host_path: false}
      - type: bind
        source: ${OPENCLAW_WORKSPACE_DIR:-${OPENCLAW_CONFIG_DIR}/workspace}
        target: /home/node/.openclaw/workspace
        bind: {create_host_path: false}
      - type: bind
        source: ${OPENCLAW_DOCKER_SOCKET:-/var/run/docker.sock}
        target: /var/run/docker.sock
        bind: {create_host_path: false}
    ports:
      - 127.0.0.1:${CLAWHERD_PORT:-9477}:9477
    read_only: true
    cap_drop: [ALL]
    security_opt: [no-new-privileges:true]
    restart: unless-stopped
