# The gateway runs sandboxes through the docker command, which its image has only if it was built with it.
ARG OPENCLAW_IMAGE=ghcr.io/openclaw/openclaw:2026.9.6
ARG DOCKER_CLI_IMAGE=docker:28-cli

FROM ${DOCKER_CLI_IMAGE} AS cli

FROM ${OPENCLAW_IMAGE}
COPY --from=cli /usr/local/bin/docker /usr/local/bin/docker
