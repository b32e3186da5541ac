"""The Dockerfile, really built and run."""

import json
import time

import pytest

from controller import __version__
from tests.deploy.programs import fetch, free_address, run
from tests.lab import images, tools
from tests.lab.site import ROOT, eventually

pytestmark = [pytest.mark.engine, pytest.mark.tools, pytest.mark.xdist_group("image")]


def test_it_is_small_labelled_and_pinned(image):
    details = images.engine().inspect_image(image.reference)
    labels = details["Config"]["Labels"]
    base = images.engine().inspect_image(labels["org.opencontainers.image.base.name"])
    print(f"image: {details['Size'] / 1e6:.0f} MB, of which the base: {base['Size'] / 1e6:.0f} MB")
    assert details["Size"] < 150e6
    assert labels["org.opencontainers.image.version"] == __version__

    listing = "import importlib.metadata as m; print(*(f'{d.name}=={d.version}' for d in m.distributions()))"
    python = [tools.program("docker"), "run", "--rm", "--network=none", "--entrypoint=python", image.reference]
    installed = set(run(*python, "-c", listing).lower().split())
    assert installed - set((ROOT / "constraints.txt").read_text().lower().split()) == {f"clawherd=={__version__}"}


def test_with_no_engine_it_is_healthy_unprivileged_and_stops_cleanly(as_root, image, site):
    run("chown", "-R", "1000:1000", site.state)
    api, address = site.api, free_address()
    binds = [f"{site.state}:/home/node/.openclaw"]
    container = api.create_container(
        image.reference,
        name=f"{site.prefix}clawherd",
        environment={"CLAWHERD_LISTEN": address},
        healthcheck={"interval": 10**9},
        host_config=api.create_host_config(binds=binds, network_mode="host", read_only=True, cap_drop=["ALL"]),
    )["Id"]
    api.start(container)
    eventually(lambda: api.inspect_container(container)["State"]["Health"]["Status"] == "healthy")
    eventually(lambda: "clawherd_engine_up 0" in fetch(f"http://{address}/metrics"))
    assert not fetch(f"http://{address}/readyz")
    assert site.execute(container, "id -u; touch /opt/clawherd/x 2>/dev/null || echo refused") == "1000\nrefused"
    assert json.loads(site.execute(container, "clawherd explain --session agent:main:main --json"))["sandboxed"]

    check = api.inspect_image(image.reference)["Config"]["Healthcheck"]["Test"][1:]
    run(tools.program("docker"), "exec", "-e", f"CLAWHERD_LISTEN={free_address()}", container, *check, code=1)

    began = time.monotonic()
    api.stop(container, timeout=20)
    assert time.monotonic() - began < 10
    assert api.inspect_container(container)["State"]["ExitCode"] == 0
