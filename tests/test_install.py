"""clawherd works when it is installed, away from the checkout."""

import shutil
import subprocess
import sys

import pytest

from tests.lab import tools
from tests.lab.gateway import LiveSite
from tests.lab.site import MAIN, ROOT, eventually

pytestmark = pytest.mark.gateway


def run(*command, cwd=None):
    subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.DEVNULL)


def test_from_a_wheel_and_from_a_git_url(make_site, tmp_path):
    source, environment, git = tmp_path / "source", tmp_path / "environment", tools.program("git")
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    run(git, "init", "-q", cwd=source)
    run(git, "add", ".", cwd=source)
    run(git, "-c", "user.name=test", "-c", "user.email=test@example.test", "commit", "-qm", "test", cwd=source)
    run(sys.executable, "-m", "venv", environment)
    pip = environment / "bin/pip"
    run(pip, "wheel", "--no-deps", "-w", tmp_path, source)

    live = make_site(kind=LiveSite).up()
    del live.env["PYTHONPATH"]
    live.command = [environment / "bin/clawherd"]
    for number, origin in enumerate([*tmp_path.glob("*.whl"), f"git+file://{source}"]):
        run(pip, "uninstall", "-qy", "clawherd")
        run(pip, "install", "-c", ROOT / "constraints.txt", origin)
        live.configure({"docker": {"setupCommand": f"echo {number} >/tmp/edition"}})
        controller = live.start(env={"CLAWHERD_KEEP_WARM": MAIN, "CLAWHERD_HOT_WINDOW": "0s"})
        eventually(controller.actions)
        assert live.turn(MAIN, "cat /tmp/edition") == [str(number)]
        assert controller.stop() == 0
    assert "create" not in live.docker_calls()
