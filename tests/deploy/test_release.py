"""What a release needs besides the code."""

import re
import sys

import pytest
import yaml

from controller import __version__
from tests.deploy.programs import CHART, run
from tests.lab import tools
from tests.lab.site import ROOT

pytestmark = pytest.mark.tools


def test_the_workflow_passes_actionlint():
    workflow = ROOT / ".github/workflows/ci.yml"
    assert run(tools.program("actionlint"), workflow) == ""
    assert ".ci/run" in yaml.safe_load(workflow.read_text())["jobs"]["test"]["steps"][-1]["run"]


def test_systemd_accepts_the_unit(tmp_path):
    program = tmp_path / ".local/bin/clawherd"
    program.parent.mkdir(parents=True)
    program.symlink_to(sys.executable)  # it must exist, and is not run
    verify = [tools.program("systemd-analyze"), "--user", "verify", ROOT / "deploy/clawherd.service"]
    env = {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}
    assert "clawherd.service" not in run("sh", "-c", '"$@" 2>&1', "sh", *verify, env=env)  # it only warns of a typo


def test_every_file_names_this_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == __version__
    assert re.search(rf"^## {re.escape(__version__)}\b", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)
    for name in ("deploy/compose.clawherd.yaml", "deploy/sidecar.yaml", "docs/deploy.md"):
        assert set(re.findall(r"clawherd:(\d+\.[\d.]+)", (ROOT / name).read_text())) == {__version__}
