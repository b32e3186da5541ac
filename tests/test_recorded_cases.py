"""Every answer recorded from a real gateway, asked again of `clawherd explain`."""

import json
import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from controller.cli import main
from desired_state.errors import Refusal
from desired_state.gateway import Owner
from desired_state.naming import container_name
from desired_state.releases import RELEASES
from observers.disk import GatewayDisk
from tests.lab import cases
from tests.oracle import ours

CASES = cases.read("2026.*.jsonl")
FIELDS = ("scopeKey", "name", "configHash", "mounts")


@pytest.fixture
def case(request, monkeypatch):
    case = request.param
    with cases.laid_out(case) as top:
        monkeypatch.chdir(top)
        monkeypatch.setattr(os, "environ", dict(case["env"]))
        if os.geteuid() != 0:  # the owners could not be set on disk
            owners = {item["path"]: Owner(item.get("uid", 0), item.get("gid", 0)) for item in case["tree"]}
            monkeypatch.setattr(GatewayDisk, "owner", lambda disk, path: owners.get(disk.real_path(path), Owner(0, 0)))
        yield case


def each(wanted):
    return pytest.mark.parametrize(
        "case", [pytest.param(c, id=c["id"]) for c in CASES if wanted(c["expect"])], indirect=True
    )


def explain(case):
    agent = ["--agent", case["agent"]] if "agent" in case else []
    arguments = ["explain", "--json", "--session", case["session"], *agent, *cases.options(case)]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


@each(lambda expect: "error" not in expect)
def test_name_hash_and_mounts(case):
    result, expect = explain(case), case["expect"]
    assert result.exit_code == 0, result.output
    answer = json.loads(result.stdout)
    assert answer["sandboxed"] == expect["sandboxed"]
    for said, theirs in (answer, expect), (answer.get("browser", {}), expect.get("browser", {})):
        assert {key: said.get(key) for key in FIELDS} == {key: theirs.get(key) for key in FIELDS}


@each(lambda expect: expect.get("error") == "invalid-config")
def test_invalid_config(case):
    result = explain(case)
    assert result.exit_code == 2
    assert result.stderr.startswith(f"error: {Path(case['config']).parent}/")


@each(lambda expect: expect.get("error") not in (None, "invalid-config"))
def test_refusal(case):
    assert explain(case).exit_code == 1 or "gatewayMounts" in case  # the options cannot describe a volume
    with pytest.raises(Refusal) as refusal:
        ours.inquire(case, case["session"], case.get("agent")).explanation(None, None)
    assert refusal.value.kind == case["expect"]["error"]


def test_the_well_known_name():
    name = container_name("openclaw-sbx-", "agent:main:main", False, RELEASES["2026.5.22"])
    assert name == "openclaw-sbx-agent-main-main-6d9217fe"


@pytest.mark.parametrize("case", cases.read("lookup-*.jsonl"), ids=lambda case: case["id"], indirect=True)
def test_session_lookup(case):
    flags = {"agent": "--agent", "sessionId": "--session-id", "to": "--to"}
    arguments = [f"{flags[name]}={value}" for name, value in case["request"].items()]
    result = CliRunner().invoke(main, ["explain", "--json", *arguments, *cases.options(case)], catch_exceptions=False)
    if "session" in case["expect"]:
        assert json.loads(result.stdout)["session"] == case["expect"]["session"]
    else:
        assert case["expect"] == {"error": "agent-required"}
        assert result.exit_code == 1 and "give --agent" in result.output


@pytest.mark.parametrize("row", cases.read("exec-target*.jsonl"), ids=lambda row: row["id"])
def test_exec_target(row):
    assert ours.answer(row) == row["expect"]
