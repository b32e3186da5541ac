"""SSH, OpenShell, Crabbox and unknown backends are shown, and never touched."""

import os
import subprocess

import pytest

from tests.lab import tools
from tests.lab.site import MAIN, eventually

pytestmark = pytest.mark.engine


@pytest.mark.parametrize(
    ("backend", "reason", "label"),
    [
        ("openshell", "RemoteStale", "openshell"),
        ("crabbox", "RemoteStale", "crabbox"),
        ("firecracker", "UnknownBackend", "unknown"),
    ],
)
def test_an_entry_of_another_backend(site, backend, reason, label):
    site.session()
    scope_key = site.explain()["scopeKey"]
    site.configure({"backend": backend})
    site.session(used=3 * 86400)
    site.stores.register("far-away", scope_key, backend=backend, used=3 * 86400)
    controller = site.start()
    row = site.row("far-away")
    assert (row["kind"], row["backend"], row["phase"], row["reason"]) == ("remote", backend, "Unmanaged", reason)
    assert {"backend": backend, "name": "far-away", "stale": True}.items() <= site.explain().items()
    assert (
        controller.metric("clawherd_remote_sandboxes", backend=label, stale=str(reason == "RemoteStale").lower()) == 1
    )
    assert "openclaw sandbox recreate --session" in site.cli("recreate", "far-away").stdout
    assert (controller.actions(), site.containers()) == ([], {})


def test_an_unknown_backend_is_not_taken_for_docker(site):
    site.configure({"backend": "firecracker"})
    site.session()
    assert site.converge() == []
    assert site.state_of() == ("Unmanaged", "UnknownBackend")
    assert "firecracker is unknown" in site.cli("explain", "--session", MAIN, code=1).stderr


@pytest.mark.gateway
def test_ssh_with_the_real_gateway_and_a_real_sshd(live, as_root):
    """The server listens on the loopback of the gateway's container."""
    sshd, ssh = tools.program("sshd"), tools.program("ssh")
    for name in ("host", "user"):
        subprocess.run(
            [ssh.with_name("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", live.lab / name], check=True
        )
    (live.lab / "passwd").write_text("root:*:0:0::/:/bin/sh\nsshd:*:100:100::/:/bin/false\n")
    (live.lab / "empty").mkdir(0o755)
    live.extra_binds = [f"{live.lab}/passwd:/etc/passwd:ro", f"{live.lab}/empty:/run/sshd"]
    target = {"target": "root@127.0.0.1:2222", "identityFile": "/lab/user", "workspaceRoot": "/lab/remote"}
    live.configure({"backend": "ssh", "workspaceAccess": "rw", "ssh": target | {"strictHostKeyChecking": False}})
    live.up()
    settings = [
        "ListenAddress=127.0.0.1:2222",
        "HostKey=/lab/host",
        "AuthorizedKeysFile=/lab/user.pub",
        "StrictModes=no",
    ]
    live.execute(live.gateway_id, f"{sshd} -f /dev/null " + " ".join(f"-o {setting}" for setting in settings))
    controller = live.start(env={"CLAWHERD_HOT_WINDOW": "0s"})

    assert live.turn(MAIN, "echo the only copy >work; echo $SSH_CONNECTION")[0].endswith("127.0.0.1 2222")
    [name] = os.listdir(live.lab / "remote")
    eventually(lambda: live.state_of(name) == ("Unmanaged", "RemoteBackend"))
    assert (live.row(name)["sessions"], live.explain()["name"]) == ([MAIN], name)
    assert controller.metric("clawherd_remote_sandboxes", backend="ssh", stale="false") == 1

    advice = live.cli("recreate", "--all").stdout
    live.configure({"mode": "off"})
    eventually(lambda: live.explain()["sandboxed"] is False)
    assert "the only copy" in advice and controller.actions() == []
    assert (live.lab / "remote" / name / "workspace/work").exists()
    live.gateway_cli(*advice.split("`")[1].split()[1:], "--force")
    assert os.listdir(live.lab / "remote") == []
