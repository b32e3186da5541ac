"""Other ways to get the same containers: bare engine calls, Compose, and the CLI."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

from observers.engine import Engine
from tests.lab import images, tools

_TMPFS = ["/tmp", "/var/tmp", "/run"]


def _binds(site, number):
    folder = site.home / f"peers/{number}"
    (folder / "skills").mkdir(parents=True, exist_ok=True)
    return [f"{folder}:/workspace:z", f"{folder}/skills:/workspace/skills:ro,z"]


class Bare:
    """Engine calls with no decision between them. Each step takes the number of one container."""

    def __init__(self, site, count, threads):
        self.site, self.count, self.threads = site, count, threads
        self.old, self.new = {}, {}
        self.image = images.sandbox()
        with Engine().calling("ping", slow=True) as self.api:  # clawherd's client, which keeps its connections
            self.api.ping()

    def each(self, *steps):
        with ThreadPoolExecutor(self.threads) as pool:
            list(pool.map(lambda number: [step(number) for step in steps], range(self.count)))

    def create(self, number):
        host = {"Binds": _binds(self.site, number), "NetworkMode": "none", "ReadonlyRootfs": True, "Init": True}
        host |= {"Tmpfs": dict.fromkeys(_TMPFS, ""), "CapDrop": ["ALL"], "SecurityOpt": ["no-new-privileges"]}
        spec = {"Image": self.image, "Cmd": ["sleep", "infinity"], "WorkingDir": "/workspace", "HostConfig": host}
        self.old[number] = self.new.get(number)
        name = self._name(number) + ".new" * bool(self.old[number])
        self.new[number] = self.api.create_container_from_config(spec, name)["Id"]

    def start(self, number):
        self.api.start(self.new[number])

    def top(self, number):
        self.api.top(self.old[number], "-o pid,ppid,etime,state,args")

    def swap(self, number):
        self.api.rename(self.old[number], self._name(number) + ".old")
        self.api.rename(self.new[number], self._name(number))

    def remove(self, number):
        self.api.remove_container(self.old[number], force=True)

    def _name(self, number):
        return f"{self.site.prefix}{number}"


def one_at_a_time(site, count):
    """The gateway's own four calls for each."""
    docker, image = tools.program("docker"), images.sandbox()
    flags = ["--init", "--read-only", "--network=none", "--cap-drop=ALL", "--security-opt=no-new-privileges"]
    flags += ["--workdir=/workspace", *(f"--tmpfs={path}" for path in _TMPFS)]
    for number in range(count):
        name, binds = f"{site.prefix}{number}", [f"-v={bind}" for bind in _binds(site, number)]
        subprocess.run([docker, "inspect", name], capture_output=True)
        create = ["create", "--name", name, *flags, *binds, image, "sleep", "infinity"]
        for call in ["image", "inspect", image], create, ["start", name]:
            subprocess.run([docker, *call], check=True, capture_output=True)


def compose(site, count, pids=100):
    service = {"image": images.sandbox(), "command": ["sleep", "infinity"], "init": True, "read_only": True}
    service |= {"network_mode": "none", "tmpfs": _TMPFS, "cap_drop": ["ALL"], "security_opt": ["no-new-privileges"]}
    service |= {"working_dir": "/workspace", "pids_limit": pids}
    services = {
        f"s{n}": service | {"container_name": f"{site.prefix}{n}", "volumes": _binds(site, n)} for n in range(count)
    }
    (site.home / "compose.json").write_text(json.dumps({"name": site.prefix + "peer", "services": services}))
    command = [tools.program("docker-compose"), "-f", site.home / "compose.json", "--progress=quiet", "up", "-d"]
    subprocess.run(command, check=True, capture_output=True)
