"""The real gateway and clawherd accept each other's containers."""

import os

import pytest

from tests.lab.gateway import LiveSite
from tests.lab.site import eventually

pytestmark = pytest.mark.gateway
WARM, OWN = "agent:main:warm", "agent:main:own"


@pytest.mark.parametrize(
    ("release", "moved", "access"),
    [("2026.9.6", True, "rw"), ("2026.9.6", False, "none"), ("2026.5.22", False, "ro")]
    + [(release, False, "rw") for release in os.environ.get("CLAWHERD_TEST_RELEASES", "").split()],
)
def test_each_accepts_the_others_containers(make_site, release, moved, access):
    live = make_site(release, kind=LiveSite, moved=moved)
    docker = {"setupCommand": "echo once >>/tmp/setup", "memory": "64m", "env": {"b": "1", "A_TOKEN": "2"}}
    live.configure({"workspaceAccess": access, "docker": docker})
    (live.state / "workspace").mkdir()
    (live.state / "workspace/note").write_text("the agent's real file")
    live.up()
    live.env |= {"CLAWHERD_KEEP_WARM": WARM}
    controller = live.start()
    assert live.json("status")["release"] == release
    eventually(lambda: live.state_of(WARM) == ("Ready", "UpToDate"))
    ours = live.only_container()

    [output] = live.turn(WARM, "cat /etc/hostname /tmp/setup; cat /workspace/note /agent/note 2>/dev/null; true")
    assert output.split("\n") == [ours[:12], "once", *["the agent's real file"] * (access != "none")]
    assert "create" not in live.docker_calls()

    [theirs] = live.turn(OWN, "cat /etc/hostname")
    assert live.docker_calls().count("create") == 1
    eventually(lambda: live.row(OWN).get("builtBy") == "gateway")
    assert live.state_of(OWN) == ("Ready", "UpToDate")
    assert all(condition["status"] for condition in live.json("status")["conditions"])
    assert controller.stop() == 0
    assert live.converge() == []
    assert controller.actions() == [("create", "Missing")]
    assert {container_id[:12] for container_id in live.containers().values()} == {ours[:12], theirs}
