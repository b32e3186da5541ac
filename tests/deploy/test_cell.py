"""The chart's pod under a real kubelet: the real gateway, a real engine inside the pod, and our image."""

import json

import pytest
import yaml

from tests.deploy.cluster import NODE
from tests.deploy.programs import CHART, docker_login, private_registry, registry_command
from tests.lab import tools
from tests.lab.gateway import TOKEN, TurnFailed, base_config
from tests.lab.site import MAIN, eventually, merged

pytestmark = [pytest.mark.gateway, pytest.mark.tools, pytest.mark.xdist_group("image")]
NAME, POD = "team-clawherd", "team-clawherd-0"
MIRROR, PRIVATE = f"{NODE}:5000", f"{NODE}:5001"
DEFAULTS = yaml.safe_load((CHART / "values.yaml").read_text())
DEFAULT_IMAGE = "library/" + DEFAULTS["config"]["agents"]["defaults"]["sandbox"]["docker"]["image"]


class Cell:
    def __init__(self, cluster, values):
        self.cluster = cluster
        self.values = values

    def upgrade(self, sandbox=None, **herd):
        config = {"agents": {"defaults": {"sandbox": sandbox or {}}}, "clawherd": herd}
        self.values = merged(self.values, {"config": config})
        self.cluster.deploy("team", self.values)

    def containers(self):
        status = self.cluster.get("pod", POD).get("status", {})
        return {c["name"]: c for c in status.get("initContainerStatuses", []) + status.get("containerStatuses", [])}

    def wait_for_gateway(self):
        eventually(lambda: self.containers().get("gateway", {}).get("ready"), 240)
        assert not self.containers()["gateway"]["restartCount"], self.cluster.kubectl(
            "logs", POD, "-c", "gateway", "-p"
        )

    def execute(self, container, *command):
        return self.cluster.kubectl("exec", POD, "-c", container, "--", *command).strip()

    def main_sandbox(self):
        """Its id once it is up to date, and one that clawherd built."""
        status = self.cluster.run("sh", "-c", f"{tools.program('kubectl')} exec {POD} -- clawherd status --json || :")
        for row in json.loads(status or "{}").get("sandboxes", []):
            if MAIN in row["sessions"] and (row["phase"], row["builtBy"]) == ("Ready", "clawherd"):
                return self.execute("gateway", "docker", "ps", "-q", "--filter", f"name=^{row['name']}$")
        return None

    def megabytes(self):
        """The working set of each container."""
        summary = json.loads(self.cluster.kubectl("get", "--raw", "/api/v1/nodes/node/proxy/stats/summary"))
        return {c["name"]: c["memory"]["workingSetBytes"] >> 20 for pod in summary["pods"] for c in pod["containers"]}


@pytest.fixture
def cell(live, cluster, stand_ins, image, gateway_image):
    """The default values, but for the images. The engine starts once /lab/engine-may-start exists."""
    gate = 'until [ -e /lab/engine-may-start ]; do sleep 0.2; done; exec "$@"'
    engine = stand_ins.with_host_programs("dind", gate)
    tools.program("dockerd")
    cluster.start_node(stand_ins.pause().reference, image.reference, gateway_image.reference, engine.reference)
    with private_registry(cluster.folder, DEFAULT_IMAGE, "team/sandbox:2"):
        cluster.start(*registry_command(cluster.folder, MIRROR, private=False))
        cluster.start(*registry_command(cluster.folder, PRIVATE, private=True))
    (live.home / "volume").mkdir()
    cluster.add_volume(live.home / "volume")
    cluster.kubectl("create", "secret", "generic", "token", f"--from-literal=OPENCLAW_GATEWAY_TOKEN={TOKEN}")
    cluster.kubectl("create", "secret", "generic", "keys", "--from-literal=COLOUR=green")
    cluster.kubectl("create", "secret", "generic", "login", f"--from-literal=.dockerconfigjson={docker_login(PRIVATE)}")
    live.lab.chmod(0o777)
    folders = [str(live.lab), *gateway_image.lent, *engine.lent]

    def container(image, *mounts):
        lent = [{"name": f"lent-{folders.index(f)}", "mountPath": f, "readOnly": True} for f in image.lent]
        name = dict(zip(["repository", "tag"], image.reference.split(":"), strict=True), pullPolicy="Never")
        return {"image": name, "extraVolumeMounts": [*lent, {"name": "lent-0", "mountPath": "/lab"}, *mounts]}

    config = base_config(live.release)
    del config["gateway"]["auth"]["token"], config["gateway"]["controlUi"], config["plugins"]
    no_network = ["--bridge=none", "--iptables=false", "--ip-forward=false"]
    registries = [f"--registry-mirror=http://{MIRROR}", f"--insecure-registry={NODE}/32"]
    values = {
        "gateway": container(gateway_image, {"name": "run", "mountPath": "/run"})
        | {"initialConfig": config, "tokenSecret": "token"},
        "engine": container(engine) | {"extraArgs": no_network + registries},
        "clawherd": container(image) | {"registrySecret": "login"},
        "envFrom": [{"secretRef": {"name": "keys"}}],
        "extraVolumes": [
            *({"name": f"lent-{number}", "hostPath": {"path": folder}} for number, folder in enumerate(folders)),
            {"name": "run", "emptyDir": {}},
        ],
    }
    yield Cell(cluster, values)
    kubectl = tools.program("kubectl")
    print(cluster.run("sh", "-c", f"{kubectl} get events; {kubectl} logs {POD} --all-containers --prefix --tail=30; :"))


def test_a_cell_from_install_to_restart(cell, live):
    cluster, gate = cell.cluster, live.lab / "engine-may-start"

    # The gateway waits for neither the engine nor a first sandbox.
    cell.upgrade()
    cell.wait_for_gateway()
    assert cell.containers()["clawherd"]["ready"]
    gate.touch()
    first = eventually(cell.main_sandbox, 120)
    assert live.turn(MAIN, "echo kept >note; cat /etc/hostname /origin") == [f"{first}\n{DEFAULT_IMAGE}"]
    [theirs] = live.turn("agent:main:other", "cat /etc/hostname")
    assert theirs != first
    eventually(lambda: '"builtBy": "gateway"' in cell.execute("clawherd", "clawherd", "status", "--json"))
    assert all(c["status"] for c in json.loads(cell.execute("clawherd", "clawherd", "status", "--json"))["conditions"])

    # An upgrade, to an image that needs the Secret's login, restarts nothing.
    before = {name: status["containerID"] for name, status in cell.containers().items()}
    cell.upgrade({"docker": {"image": f"{PRIVATE}/team/sandbox:2", "env": {"COLOUR": "${COLOUR}"}}}, hotWindow="1s")
    second = eventually(lambda: (found := cell.main_sandbox()) != first and found, 120)
    assert live.turn(MAIN, "echo $COLOUR; cat note /etc/hostname /origin") == [f"green\nkept\n{second}\nteam/sandbox:2"]
    assert {name: status["containerID"] for name, status in cell.containers().items()} == before
    print("MiB in use:", cell.megabytes())

    # The engine crashes, and takes the sandboxes with it.
    cluster.ctr("tasks", "kill", "--signal=SIGKILL", before["engine"].removeprefix("containerd://"))
    eventually(lambda: cell.containers()["engine"]["restartCount"])
    assert eventually(cell.main_sandbox, 120) == second
    assert live.turn(MAIN, "cat /etc/hostname") == [second]
    assert {name for name, status in cell.containers().items() if status["restartCount"]} == {"engine"}

    # The worst restart: the values are invalid, so clawherd cannot start, and the engine is late and empty.
    cell.upgrade({"docker": {"pidsLimit": "many"}})
    gate.unlink()
    cluster.kubectl("delete", "pod", POD)
    cell.wait_for_gateway()
    eventually(lambda: cell.containers()["clawherd"]["restartCount"])
    [endpoints] = cluster.get("endpointslices", "-l", f"kubernetes.io/service-name={NAME}")["items"]
    assert [endpoint["conditions"]["ready"] for endpoint in endpoints["endpoints"]] == [True]
    gateway = cell.containers()["gateway"]["containerID"]

    cell.upgrade({"docker": {"pidsLimit": 64}})
    gate.touch()
    third = eventually(cell.main_sandbox, 120)

    # What CRI-O does to every container. The gateway then looks for itself on the pod's engine, in vain.
    cell.execute("gateway", "touch", "/run/.containerenv")
    with pytest.raises(TurnFailed):
        live.turn("agent:main:marked", "true")
    assert "Cannot resolve sandbox bind sources" in cluster.kubectl("logs", POD, "-c", "gateway")
    cell.execute("gateway", "rm", "/run/.containerenv")

    assert live.turn(MAIN, "cat note /etc/hostname") == [f"kept\n{third}"]
    assert cell.containers()["gateway"]["containerID"] == gateway
