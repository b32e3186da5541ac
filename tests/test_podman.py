"""The whole loop on a real Podman, through its Docker-compatible socket."""

import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

import docker
import pytest

from tests.lab import tools
from tests.lab.site import MAIN, Site, eventually

pytestmark = pytest.mark.tools
CREATE, REMOVE = ("create", "Missing"), ("remove", "Drained")
# No systemd, and no limits above the ones that this process may set.
SETTINGS = """
[containers]
default_ulimits = []
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "runc"
"""


@pytest.fixture(params=["rootful", "rootless"])
def podman(request, as_root):
    """A site whose engine is a Podman of its own. `site.podman` is the command line that reaches it."""
    for name in ("catatonit", "newuidmap"):
        tools.program(name)
    folder, user = Path(tempfile.mkdtemp()), pwd.getpwnam("nobody" if request.param == "rootless" else "root")
    site = Site(folder / "home")
    (folder / "containers.conf").write_text(SETTINGS)
    (folder / "ids").write_text("nobody:200000:65536\n")
    for path in folder, site.home, site.state:
        os.chown(path, user.pw_uid, user.pw_gid)
    env = {
        "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
        "HOME": str(site.home),
        "XDG_RUNTIME_DIR": str(folder),
        "CONTAINERS_CONF": f"{folder}/containers.conf",
    }
    command = [
        tools.program("podman"),
        f"--root={folder}/root",
        f"--runroot={folder}/run",
        f"--tmpdir={folder}/tmp",
        "--storage-driver=vfs",
    ]
    # The user's id ranges exist only in a mount namespace of the service's own.
    lend_ids = f'mount --bind {folder}/ids /etc/subuid && mount --bind {folder}/ids /etc/subgid && exec "$@"'
    become = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        lend_ids,
        "-",
        "setpriv",
        f"--reuid={user.pw_uid}",
        f"--regid={user.pw_gid}",
        "--clear-groups",
    ]
    service = subprocess.Popen(
        [*become, *command, "system", "service", "--time=0", f"unix://{folder}/sock"], env=env, cwd=folder
    )
    try:
        eventually(lambda: service.poll() is not None or (folder / "sock").exists())
        site.env["DOCKER_HOST"] = f"unix://{folder}/sock"
        site._api = docker.APIClient(site.env["DOCKER_HOST"])
        site.podman = lambda *arguments: subprocess.check_output(
            [command[0], f"--url=unix://{folder}/sock", *arguments], env=env, text=True
        )
        site.configure({"backend": "podman", "docker": {"image": site.image({"/edition": "1"})}})
        yield site
    finally:
        site.close()
        service.terminate()
        service.wait()
        for pid_file in folder.rglob("pause.pid"):  # the service's helper, which outlives it
            os.kill(int(pid_file.read_text()), 9)
        shutil.rmtree(folder, ignore_errors=True)


def test_the_whole_loop(podman):
    site = podman
    site.configure({"docker": {"setupCommand": "echo once >>/tmp/setup"}})
    site.session()
    controller = site.start()
    eventually(lambda: controller.actions() == [CREATE])
    sandbox = site.explain()
    assert list(site.containers()) == [sandbox["name"]] and f"{site.prefix}podman-" in sandbox["name"]
    label = site.podman("inspect", "--format", '{{index .Config.Labels "openclaw.configHash"}}', sandbox["name"])
    assert label.strip() == sandbox["configHash"] and ":podman-runtime-v9:" in label
    assert site.execute(sandbox["name"], "cat /tmp/setup; echo mine >file") == "once"
    assert os.stat(f"{sandbox['mounts'][0]['source']}/file").st_uid == site.state.stat().st_uid

    site.api.kill(sandbox["name"])
    eventually(lambda: controller.actions()[1:] == [("start", "Stopped")])
    site.execute(sandbox["name"], "while [ ! -e /tmp/release ]; do sleep 0.1; done", detach=True)
    site.configure({"docker": {"env": {"EDITION": "2"}}})
    eventually(lambda: "running process" in site.row()["message"])
    assert [change["field"] for change in site.row()["changes"]] == ["env.EDITION", "env.LANG"]
    site.execute(sandbox["name"], "touch /tmp/release", detach=True)
    eventually(lambda: controller.actions()[2:] == [("replace", "ConfigChanged"), REMOVE])
    site.image({"/edition": "2"})
    eventually(lambda: controller.actions()[4:] == [("replace", "ImageChanged"), REMOVE])
    assert site.execute(sandbox["name"], "cat /edition file") == "2mine"

    site.delete_session(MAIN)
    eventually(lambda: site.containers() == {})
    assert controller.actions("failure") == []


@pytest.mark.parametrize("podman", ["rootful"], indirect=True)
def test_our_container_is_the_one_that_the_gateways_flags_make(podman):
    site = podman
    site.session()
    site.converge()
    sandbox = site.explain()
    flags = "--init --read-only --tmpfs /tmp --tmpfs /var/tmp --network none --cap-drop ALL"
    flags += " --security-opt no-new-privileges --http-proxy=false --read-only-tmpfs=true"
    flags += " --workdir /workspace -e LANG=C.UTF-8 -e OPENCLAW_CLI=1"
    binds = [f"-v={m['source']}:{m['target']}:{'ro,' * m['readOnly']}z" for m in sandbox["mounts"]]
    site.podman(
        "run", "-d", f"--name={site.prefix}theirs", *flags.split(), *binds, sandbox["image"], "sleep", "infinity"
    )

    def from_inside(name):
        mounts = sorted(
            (line.split()[1], line.split()[3][:2]) for line in site.execute(name, "cat /proc/mounts").splitlines()
        )
        status = [
            line
            for line in site.execute(name, "cat /proc/1/status").splitlines()
            if line.startswith(("Name", "Cap", "NoNew", "Seccomp:", "Uid"))
        ]
        return mounts, status, sorted(line for line in site.execute(name, "env").splitlines() if "HOSTNAME" not in line)

    assert from_inside(sandbox["name"]) == from_inside(f"{site.prefix}theirs")


@pytest.mark.engine
def test_on_a_docker_engine_a_podman_sandbox_is_left_alone(site):
    site.configure({"backend": "podman"})
    site.session()
    assert site.converge() == []
    assert site.state_of() == ("Unmanaged", "OtherEngine")
