"""A state folder with clawherd beside it. It touches only containers whose names start with its own random prefix."""

import json
import os
import re
import secrets
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

import docker
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.lab import images
from tests.lab.stores import Stores, ms

ROOT = Path(__file__).parents[2]
MAIN = "agent:main:main"


def eventually(check, seconds=40):
    """Waits until `check` returns something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still {result!r} after {seconds} s"
        time.sleep(0.1)
    return result


def merged(base, over):
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: merged(base.get(key), value) for key, value in over.items()}
    return over


def replace_file(path, text):
    draft = path.with_name(f"{path.name}.draft")
    draft.write_bytes(text if isinstance(text, bytes) else text.encode())
    if path.exists() and os.geteuid() == 0:
        os.chown(draft, path.stat().st_uid, path.stat().st_gid)
    draft.rename(path)


class Running:
    """A `clawherd run` process."""

    def __init__(self, site, arguments, env):
        self.log_file = site.home / f"controller-{secrets.token_hex(3)}.log"
        with self.log_file.open("w") as log:
            command = [*site.command, "run", "--json", "--listen", "127.0.0.1:0", *arguments]
            self.process = subprocess.Popen(command, env=site.env | env, cwd=site.home, stdout=log, stderr=log)

    @property
    def log(self):
        return self.log_file.read_text()

    def actions(self, result="success"):
        records = [json.loads(line) for line in self.log.split("\n")[:-1] if line.startswith("{")]
        return [(r["action"], r["reason"]) for r in records if r.get("result") == result]

    def get(self, path):
        address = eventually(lambda: self.process.poll() is not None or re.search(r"(http://\S+)/metrics", self.log))
        assert self.process.poll() is None, self.log
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address[1] + path) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def metric(self, name, **labels):
        samples = [s for family in text_string_to_metric_families(self.get("/metrics")[1]) for s in family.samples]
        [value] = [s.value for s in samples if s.name == name and labels.items() <= s.labels.items()]
        return value

    def stop(self):
        self.process.terminate()
        return self.process.wait(10)


class Site:
    def __init__(self, home, release="2026.9.6", *, config_name="config.yml"):
        self.home = home
        self.state = home / ".openclaw"
        self.state.mkdir(parents=True, exist_ok=True)
        self.prefix = f"t{secrets.token_hex(3)}-"
        self.stores = Stores(self.state, release)
        self.config_file = self.state / config_name
        self.command = [sys.executable, "-m", "controller"]
        passed = {name: value for name, value in os.environ.items() if name == "PATH" or name.startswith("DOCKER_")}
        passed.setdefault("DOCKER_CONFIG", str(Path.home() / ".docker"))
        self.env = passed | {"HOME": str(home), "PYTHONPATH": str(ROOT), "CLAWHERD_RELEASE": release}
        self.config = {}
        self.controllers = []
        self._api = None
        self._images = set()

    @property
    def api(self):
        self._api = self._api or images.engine()
        return self._api

    def configure(self, sandbox=None, *, herd=None, **sections):
        """Lays these settings over the last ones, and saves the config."""
        if not self.config:
            docker_block = {"image": images.sandbox(), "containerPrefix": self.prefix}
            self.config = {
                "agents": {"defaults": {"sandbox": {"mode": "all", "scope": "session", "docker": docker_block}}}
            }
        self.config = merged(merged(self.config, {"agents": {"defaults": {"sandbox": sandbox or {}}}}), sections)
        if herd:
            self.config = merged(self.config, {"clawherd": herd})
        self.save()

    def save(self):
        as_yaml = self.config_file.suffix == ".yml"
        replace_file(
            self.config_file,
            yaml.dump(self.config, Dumper=yaml.CSafeDumper) if as_yaml else json.dumps(self.config, indent=2),
        )

    def image(self, files=(), **details):
        """Builds this site's own image, or builds it again under the same tag."""
        reference = images.build(f"clawherd-{self.prefix}image:latest", files, api=self.api, **details)
        self._images.add(self.api.inspect_image(reference)["Id"])
        return reference

    def session(self, key=MAIN, *, used=3600.0, **entry):
        self.stores.put_sessions(key.split(":")[1], {key: {"updatedAt": ms(used), **entry}})

    def delete_session(self, key):
        self.stores.put_sessions(key.split(":")[1], {key: None})

    def use(self, key=MAIN, *, ago=0.0):
        """What a turn leaves in the stores."""
        sandbox = self.explain(key)
        self.stores.register(sandbox["name"], sandbox["scopeKey"], used=ago)
        self.session(key, used=ago)

    def cli(self, *arguments, code=0, env=None, stdin=""):
        done = subprocess.run(
            [*self.command, *map(str, arguments)],
            env=self.env | (env or {}),
            cwd=self.home,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert code is None or done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr and "internal error" not in done.stdout + done.stderr
        return done

    def json(self, *arguments, **details):
        return json.loads(self.cli(*arguments, "--json", **details).stdout)

    def converge(self, *arguments, code=0, **details):
        """Returns the actions taken, each with its reason."""
        records = map(
            json.loads, self.cli("run", "--once", "--json", *arguments, code=code, **details).stdout.splitlines()
        )
        return [(record["action"], record["reason"]) for record in records if record.get("result") == "success"]

    def start(self, *arguments, env=None, ready=True):
        self.controllers.append(controller := Running(self, arguments, env or {}))
        if ready:
            eventually(lambda: controller.get("/readyz")[0] == 200)
        return controller

    def explain(self, key=MAIN):
        return self.json("explain", "--session", key)

    def rows(self):
        return self.json("status")["sandboxes"]

    def mine(self):
        return [row for row in self.rows() if row["name"].startswith(self.prefix)]

    def row(self, which=MAIN):
        """By session key or name."""
        return next((row for row in self.rows() if which in (row["name"], *row["sessions"])), {})

    def state_of(self, which=MAIN):
        row = self.row(which)
        return row.get("phase"), row.get("reason")

    def condition(self, kind):
        return next(condition for condition in self.json("status")["conditions"] if condition["type"] == kind)

    def containers(self):
        """Name to id."""
        return {
            row["Names"][0][1:]: row["Id"]
            for row in self.api.containers(all=True, filters={"name": f"^/?{self.prefix}"})
        }

    def only_container(self):
        [container_id] = self.containers().values()
        return container_id

    def execute(self, container, script, *, detach=False):
        exec_id = self.api.exec_create(container, ["sh", "-c", script])["Id"]
        output = self.api.exec_start(exec_id, detach=detach)
        return "" if detach else output.decode().strip()

    def build_as_gateway(self, key=MAIN, *, used=3600.0, age=None, register=True, browser=False, **labels):
        """A container with the gateway's labels and mounts and none of ours. Returns its name and id."""
        sandbox = self.explain(key)
        sandbox = sandbox["browser"] if browser else sandbox
        for mount in sandbox["mounts"]:
            os.makedirs(mount["source"], exist_ok=True)
        marks = {"sandbox": "1", "sessionKey": sandbox["scopeKey"], "configHash": sandbox["configHash"]}
        marks |= {
            "createdAtMs": str(ms(used if age is None else age)),
            **({"sandboxBrowser": "1"} if browser else {}),
            **labels,
        }
        binds = [f"{m['source']}:{m['target']}:{'ro,' * m['readOnly']}z" for m in sandbox["mounts"]]
        container_id = self.run_container(
            sandbox["name"], {f"openclaw.{k}": v for k, v in marks.items()}, binds, sandbox["image"]
        )
        if register:
            self.stores.register(
                sandbox["name"], marks["sessionKey"], used=used, kind="browser" if browser else "container"
            )
        return sandbox["name"], container_id

    def run_container(self, name, labels=None, binds=None, image=None):
        host = self.api.create_host_config(binds=binds, network_mode="none", init=True, read_only=True)
        made = self.api.create_container(
            image or images.sandbox(), ["sleep", "infinity"], name=name, labels=labels, host_config=host
        )
        self.api.start(made["Id"])
        return made["Id"]

    def close(self):
        for controller in self.controllers:
            controller.process.kill()
            controller.process.wait()
            print(controller.log[-6000:])
        if self.config:
            for container_id in self.containers().values():
                with suppress(docker.errors.APIError):
                    self.api.remove_container(container_id, force=True, v=True)
            for image_id in self._images:
                with suppress(docker.errors.APIError):
                    self.api.remove_image(image_id, force=True)
        assert not any("internal error" in controller.log for controller in self.controllers)
