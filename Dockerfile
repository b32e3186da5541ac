# Any image with Python 3.11 or newer, pip and a shell.
ARG BASE_IMAGE=python:3.11-alpine

FROM ${BASE_IMAGE} AS build
ARG PIP_INDEX_URL
WORKDIR /source
COPY . .
RUN python -m venv --without-pip /opt/clawherd \
 && python -m pip --python /opt/clawherd/bin/python install --no-cache-dir --disable-pip-version-check \
      --only-binary :all: --constraint constraints.txt .

FROM ${BASE_IMAGE}
ARG BASE_IMAGE
ARG REVISION=unknown
LABEL org.opencontainers.image.title="clawherd" \
      org.opencontainers.image.description="A controller for the Docker sandboxes of the OpenClaw gateway" \
      org.opencontainers.image.licenses="MIT" \
      org.opencontainers.image.version="0.1.0" \
      org.opencontainers.image.revision="${REVISION}" \
      org.opencontainers.image.base.name="${BASE_IMAGE}"
COPY --from=build /opt/clawherd /opt/clawherd
# The user and home of the gateway's image, so that the same mounts work in both.
ENV PATH=/opt/clawherd/bin:$PATH HOME=/home/node CLAWHERD_LISTEN=0.0.0.0:9477
USER 1000:1000
EXPOSE 9477
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s CMD ["python", "-c", \
  "import http.client, os; \
c = http.client.HTTPConnection('127.0.0.1:' + os.environ['CLAWHERD_LISTEN'].rpartition(':')[2]); \
c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"]
# By this entry point, clawherd tells its own containers from the gateway's.
ENTRYPOINT ["clawherd"]
CMD ["run"]
