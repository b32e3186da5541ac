"""`pullImages`, against a real registry on loopback."""

import socket
from contextlib import suppress

import docker
import pytest

from tests.deploy.programs import REGISTRY_PASSWORD, docker_login, private_registry
from tests.lab import images
from tests.lab.site import MAIN, eventually

pytestmark = [pytest.mark.engine, pytest.mark.tools]


@pytest.fixture
def private_image(tmp_path):
    with private_registry(tmp_path, "team/sandbox:1") as address:
        yield f"{address}/team/sandbox:1"
    with suppress(docker.errors.APIError):
        images.engine().remove_image(f"{address}/team/sandbox:1", force=True)


def test_it_pulls_only_when_allowed_and_with_the_users_login(private_image, site):
    site.env["DOCKER_CONFIG"] = str(site.home)
    login, address = site.home / "config.json", private_image.split("/")[0]
    login.write_text(docker_login(address))
    site.configure({"docker": {"image": private_image}}, herd={"keepWarm": [MAIN]})
    assert site.converge(code=1) == []
    assert not site.api.images(private_image)

    login.write_text(docker_login(address, "a-wrong-password"))
    site.configure(herd={"pullImages": True})
    controller = site.start()
    eventually(lambda: "unauthorized" in site.row()["message"])
    assert site.row()["phase"] == "Failed"

    login.write_text(docker_login(address))
    eventually(lambda: site.state_of() == ("Ready", "UpToDate"))
    assert site.execute(site.only_container(), "cat /origin") == "team/sandbox:1"
    assert REGISTRY_PASSWORD not in controller.log and "a-wrong-password" not in controller.log


def test_a_silent_registry_meets_the_deadline_and_delays_no_other_sandbox(site):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        slow = {"sandbox": {"docker": {"image": f"127.0.0.1:{silent.getsockname()[1]}/team/sandbox:1"}}}
        site.configure(
            agents={"ownership": "explicit", "entries": {"main": {}, "slow": slow}},
            herd={"keepWarm": ["agent:slow:main", MAIN], "pullImages": True, "pullTimeout": "8s"},
        )
        controller = site.start()
        eventually(lambda: controller.actions() == [("create", "Missing")])
        assert controller.actions("failure") == []
        eventually(lambda: "longer than clawherd.pullTimeout (8 s)" in site.row("agent:slow:main")["message"])
        assert site.state_of(MAIN) == ("Ready", "UpToDate")
        assert controller.stop() == 0
