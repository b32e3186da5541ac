"""scripts/check-release, on a few seeded cases."""

from dataclasses import replace

import pytest
from click.testing import CliRunner

from desired_state.releases import RELEASES
from tests.lab.tools import GATEWAY_RELEASES, gateway_package
from tests.oracle.check import main

pytestmark = pytest.mark.gateway


def check(version, *options):
    gateway_package(version)
    return CliRunner().invoke(main, [version, "--seed", "1", *options], catch_exceptions=False)


@pytest.mark.parametrize("version", GATEWAY_RELEASES)
def test_the_table_is_right(version):
    result = check(version, "--configs", "12", "--lookups", "4", "--execs", "20", "--environments", "2")
    assert result.exit_code == 0, result.output
    assert "\n12 sandbox cases: " in result.output and " sandboxed" in result.output
    assert result.output.endswith("No differences.\n")


@pytest.mark.parametrize("version", GATEWAY_RELEASES)
def test_a_wrong_row_is_caught_and_its_fields_named(version, monkeypatch):
    row = RELEASES[version]
    wrong = replace(row, mount_format=99, init=not row.init, absent_keys=frozenset({"docker.dns"}))
    monkeypatch.setitem(RELEASES, version, wrong)
    result = check(version, "--configs", "5", "--lookups", "0", "--execs", "0", "--environments", "1")
    assert result.exit_code == 1
    assert f"hashInput.mountFormatVersion\n  gateway:  {row.mount_format}\n  clawherd: 99\n" in result.output
    summary = result.output.splitlines()[-1]
    assert "create.init" in summary and "config.agents.defaults.sandbox.docker.dns" in summary
