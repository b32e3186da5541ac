"""The real, unmodified gateway, in a container with no network, beside a mock model."""

import http.client
import json
import os
import socket
from contextlib import suppress
from pathlib import Path

import docker

from tests.lab import images, tools
from tests.lab.site import Site, eventually

TOKEN = "lab-token"
_LOGGING_DOCKER = '#!/bin/sh\necho "$1" >>/lab/docker.log\nexec /opt/docker "$@"\n'


def base_config(release):
    model = {"id": "shell", "name": "shell", "contextWindow": 1_000_000}
    mock = {"baseUrl": "http://127.0.0.1:18080/v1", "apiKey": "none", "api": "openai-completions", "models": [model]}
    return {
        "gateway": {
            "mode": "local",
            "bind": "loopback",
            "auth": {"mode": "token", "token": TOKEN},
            "controlUi": {"enabled": False},
            "http": {"endpoints": {"chatCompletions": {"enabled": True}}},
        },
        "update": {"checkOnStart": False},
        "discovery": {"mdns": {"mode": "off"}},
        "plugins": {"enabled": False},
        "models": {
            "providers": {"mock": mock},
            **({"catalogRefresh": {"enabled": False}} if release >= "2026.9" else {}),
        },
        "agents": {
            "defaults": {"model": {"primary": "mock/shell"}, "heartbeat": {"every": "0m"}, "skipBootstrap": True}
        },
    }


class TurnFailed(Exception):
    pass


class LiveSite(Site):
    """With `moved`, the gateway sees its state folder at /home/node/.openclaw, as in its own Compose file."""

    def __init__(self, home, release="2026.9.6", *, moved=True):
        super().__init__(home, release, config_name="openclaw.json")
        del self.env["CLAWHERD_RELEASE"]
        self.release = release
        self.gateway_home = Path("/home/node") if moved else home
        self.gateway_id = None
        self.extra_binds = []
        self.lab = home / "lab"
        (self.lab / "bin").mkdir(parents=True)
        (self.lab / "bin/docker").write_text(_LOGGING_DOCKER)
        (self.lab / "bin/docker").chmod(0o755)
        self.configure(**base_config(release))

    def up(self):
        package, node = tools.gateway_package(self.release), tools.program("node")
        image, binds = images.host_system()
        engine_socket = self.api._custom_adapter.socket_path
        installed, scripts = package.parents[1], Path(__file__).parent
        binds = [
            *binds,
            f"{self.state}:{self.gateway_home}/.openclaw",
            f"{self.lab}:/lab",
            f"{engine_socket}:/run/engine.sock",
        ]
        binds += [f"{tools.program('docker')}:/opt/docker:ro", f"{scripts}:/opt/lab:ro", *self.extra_binds]
        binds += [f"{installed}:{installed}"]  # writable: a first start finishes the install
        binds += [f"{node.parents[1]}:{node.parents[1]}:ro"] * (node.parents[1] != Path("/usr"))
        env = {
            "HOME": self.gateway_home,
            "PATH": f"/lab/bin:{node.parent}:/usr/bin:/bin",
            "DOCKER_HOST": "unix:///run/engine.sock",
        }
        env |= dict.fromkeys(
            [
                "DO_NOT_TRACK",
                "OPENCLAW_NO_AUTO_UPDATE",
                "OPENCLAW_DISABLE_BONJOUR",
                "OPENCLAW_NO_RESPAWN",
                "OPENCLAW_PATH_BOOTSTRAPPED",
            ],
            "1",
        )
        self._cli = [str(node), str(package / "openclaw.mjs")]
        self.gateway_id = self.api.create_container(
            image,
            [str(node), "/opt/lab/inside_gateway.mjs", self._cli[1], "/lab/gateway.sock"],
            name=f"gateway-{self.prefix}",
            environment=env,
            user=f"{os.getuid()}:{os.getgid()}",
            host_config=self.api.create_host_config(
                binds=binds, network_mode="none", group_add=[os.stat(engine_socket).st_gid]
            ),
        )["Id"]
        self.api.start(self.gateway_id)
        eventually(self._is_ready, 240)
        return self

    def restart(self):
        self.api.restart(self.gateway_id, timeout=60)
        eventually(self._is_ready, 240)

    def down(self):
        print(self.gateway_log()[-4000:])
        self.api.remove_container(self.gateway_id, force=True)
        self.gateway_id = None

    def gateway_log(self):
        return self.api.logs(self.gateway_id).decode()

    def docker_calls(self):
        """The first word of each of the gateway's own docker commands."""
        log = self.lab / "docker.log"
        return log.read_text().split() if log.exists() else []

    def turn(self, key, script, headers=()):
        """One agent turn. Returns the output of each of its tool calls."""
        body = {
            "model": f"openclaw/{key.split(':')[1]}",
            "messages": [{"role": "user", "content": f"<run>{script}</run>"}],
        }
        status, reply = self.request(
            "POST", "/v1/chat/completions", body, {"x-openclaw-session-key": key, **dict(headers)}
        )
        text = json.loads(reply)["choices"][0]["message"]["content"] if status == 200 else reply
        if not text.startswith("Output:"):
            raise TurnFailed(f"{status}: {text}")
        return [result.strip() for result in json.loads(text.removeprefix("Output:"))]

    def rpc(self, method, parameters, headers=None):
        """One call on the gateway's WebSocket: as its owner, or as whoever `headers` say that a proxy signed in."""
        call = {"method": method, "params": parameters, "headers": headers, "token": TOKEN}
        return json.loads(self._inside(self._cli[0], "/opt/lab/rpc.mjs", json.dumps(call)))

    def gateway_cli(self, *arguments):
        return self._inside(*self._cli, *arguments)

    def _inside(self, *command):
        exec_id = self.api.exec_create(self.gateway_id, list(command))["Id"]
        output, errors = self.api.exec_start(exec_id, demux=True)
        assert self.api.exec_inspect(exec_id)["ExitCode"] == 0, (output, errors)
        return (output or b"").decode()

    def request(self, method, path, body=None, headers=()):
        folder = os.open(self.lab, os.O_PATH)  # a socket's path may be about 100 bytes at most
        connection = http.client.HTTPConnection("127.0.0.1", 18789)
        try:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.settimeout(240)
            connection.sock.connect(f"/proc/self/fd/{folder}/gateway.sock")
            headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json", **dict(headers)}
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()
            os.close(folder)

    def _is_ready(self):
        assert self.api.inspect_container(self.gateway_id)["State"]["Running"], self.gateway_log()
        with suppress(OSError, http.client.HTTPException):
            return self.request("GET", "/readyz")[0] == 200
        return False

    def close(self):
        if self.gateway_id:
            with suppress(docker.errors.APIError):
                self.down()
        super().close()
