import os
import subprocess
import sys

import pytest

from tests.lab import images
from tests.lab.site import ROOT

pytestmark = pytest.mark.engine


def test_the_demo_converges_an_edit_and_cleans_up(tmp_path):
    engine, env = images.engine(), os.environ | {"TMPDIR": str(tmp_path)}
    before = engine.images("clawherd-demo"), engine.containers(all=True, filters={"name": "clawherd-demo-"})
    shown = subprocess.check_output([sys.executable, "-m", "scripts.demo"], cwd=ROOT, env=env, text=True)
    assert shown.count("memory: 64m → 128m") == 3 and shown.count("3 Ready") == 2
    assert before == (engine.images("clawherd-demo"), engine.containers(all=True, filters={"name": "clawherd-demo-"}))
    assert list(tmp_path.iterdir()) == []
