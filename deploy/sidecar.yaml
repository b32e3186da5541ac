# Adds clawherd to a pod that already has a gateway and an engine. See docs/deploy.md.
#   kubectl patch deployment openclaw --patch-file sidecar.yaml
# Change the image, the uid and the two volumes to your pod's. The paths must be those that the gateway sees.
spec:
  template:
    spec:
      initContainers:
        # No startup or readiness probe: they would make the gateway wait for this container.
        - name: clawherd
          image: clawherd:0.1.0
          restartPolicy: Always
          # The kubelet starts the gateway once it has seen this one running, which it might miss if it failed at once.
          command: [sh, -c, sleep 3 && exec clawherd run --json]
          env: # and every variable that the gateway's sandbox settings name
            - {name: HOME, value: /home/node}
            - {name: DOCKER_HOST, value: "unix:///run/engine/docker.sock"}
          ports:
            - {name: metrics, containerPort: 9477}
          livenessProbe:
            httpGet: {path: /healthz, port: 9477}
            initialDelaySeconds: 15
            timeoutSeconds: 10
          resources:
            requests: {cpu: 25m, memory: 96Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsUser: 1000
            runAsGroup: 1000
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /home/node}
            - {name: engine-socket, mountPath: /run/engine}
