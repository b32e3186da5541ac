"""Runs the programs that deployments are made of, and asks them questions."""

import base64
import json
import os
import socket
import subprocess
import urllib.parse
import urllib.request
from contextlib import contextmanager, suppress

from tests.lab import images, tools
from tests.lab.site import ROOT, eventually

CHART = ROOT / "charts/clawherd"
ALERTS = CHART / "files/alerts.yaml"
REGISTRY_USER, REGISTRY_PASSWORD = "team", "registry-secret-1234"
_HTPASSWD = "team:$2b$04$83TYrslMId2eNfrpsckhW.3QQauOXfakDf5NDIJniirgZLO4vS6y."  # the registry takes only bcrypt


def run(*command, env=(), stdin="", code=0, seconds=120, cwd=None):
    """Returns the output, or for a command that must fail, its errors."""
    options = {"capture_output": True, "text": True, "timeout": seconds, "cwd": cwd}
    done = subprocess.run(list(map(str, command)), env=os.environ | dict(env), input=stdin, **options)
    assert done.returncode == code, (done.stdout + done.stderr)[-4000:]
    return done.stderr if code else done.stdout


@contextmanager
def serving(command, log):
    with log.open("w") as file, subprocess.Popen(list(map(str, command)), stdout=file, stderr=file) as process:
        try:
            yield process
        finally:
            process.kill()


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def fetch(url):
    """The page, or nothing while it cannot be had."""
    with suppress(OSError), urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10) as reply:
        return reply.read().decode()
    return ""


def query(prometheus, expression):
    reply = fetch(f"http://{prometheus}/api/v1/query?{urllib.parse.urlencode({'query': expression})}")
    return json.loads(reply)["data"]["result"] if reply else []


def registry_command(folder, address, *, private):
    """Registries that are given one folder serve the same images."""
    config = {"version": "0.1", "storage": {"filesystem": {"rootdirectory": str(folder / "registry")}}}
    config["http"] = {"addr": address}
    if private:
        (folder / "htpasswd").write_text(_HTPASSWD)
        config["auth"] = {"htpasswd": {"realm": "lab", "path": str(folder / "htpasswd")}}
    file = folder / f"registry-{address}.yml"
    file.write_text(json.dumps(config))
    return [tools.program("docker-registry"), "serve", file]


@contextmanager
def private_registry(folder, *names):
    """Yields its address. It has the lab's sandbox image under each name, and the engine has none of them."""
    address, api = free_address(), images.engine()
    with serving(registry_command(folder, address, private=True), folder / "registry.log"):
        eventually(lambda: "listening on" in (folder / "registry.log").read_text())
        for name in names:
            reference = images.build(f"{address}/{name}", {"/origin": name})
            try:
                login = {"username": REGISTRY_USER, "password": REGISTRY_PASSWORD}
                progress = api.push(reference, auth_config=login)
                assert '"error"' not in progress, progress
            finally:
                api.remove_image(reference)
        yield address


def docker_login(address, password=REGISTRY_PASSWORD):
    """The config.json that `docker login` leaves."""
    return json.dumps({"auths": {address: {"auth": base64.b64encode(f"{REGISTRY_USER}:{password}".encode()).decode()}}})
