"""Our container against the one that the `docker` CLI makes of the gateway's recorded arguments."""

import json
import os
import secrets
import subprocess
import sys
from contextlib import suppress
from itertools import pairwise

import pytest
from docker.errors import APIError
from hypothesis import given, settings
from hypothesis import strategies as st

from desired_state import flags, labels
from desired_state.container_spec import KEEP_ALIVE, container_spec
from desired_state.errors import Refusal
from desired_state.gateway import Owner
from desired_state.javascript import number, trim
from tests.lab import cases, images
from tests.lab.site import ROOT
from tests.lab.tools import program
from tests.oracle import ours

pytestmark = pytest.mark.engine

PROFILE = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["reboot"], "action": "SCMP_ACT_ERRNO"}]}
SANDBOXED = {
    case["id"]: case
    for case in cases.read("2026.*.jsonl")
    if case["expect"].get("sandboxed") and ":podman-" not in case["expect"]["configHash"]
}


def _novel_cases():
    """Each case that shows its release using a flag, or a limit's value, that no earlier case did."""
    seen = set()
    for case in SANDBOXED.values():
        arguments = case["expect"]["createArgs"]
        unique = ("--name", "--label", "-v", "--env", "--user")
        used = {(f, "" if f in unique else v) for f, v in pairwise(arguments) if f.startswith("-") and f != "--init"}
        in_full = case["release"] in ("2026.9.6", "2026.5.22")
        used = {(case["release"], flag, value if in_full else "") for flag, value in used}
        if used - seen:
            yield pytest.param(case, id=case["id"])
        seen |= used


class Containers:
    """Makes containers that never start. Each way returns what the engine holds, or None if it was refused."""

    def __init__(self):
        self.api, self.image, self.program = images.engine(), images.sandbox(), program("docker")

    def by_cli(self, arguments):
        command = [self.program, "create", "--name", self._name(), *arguments, self.image, *KEEP_ALIVE]
        done = subprocess.run(command, capture_output=True, text=True)
        return None if done.returncode else self._take(done.stdout.strip())

    def by_api(self, spec):
        with suppress(APIError):
            return self._take(self.api.create_container_from_config(spec | {"Image": self.image}, self._name())["Id"])
        return None

    def _name(self):
        return f"spec-{secrets.token_hex(6)}"

    def _take(self, container_id):
        try:
            return comparable(self.api.inspect_container(container_id))
        finally:
            self.api.remove_container(container_id, v=True)


@pytest.fixture(scope="module")
def containers():
    return Containers()


def comparable(details):
    marks = details["Config"]["Labels"] or {}
    marks = {name: value for name, value in marks.items() if name != labels.CREATED_AT_MS and "clawherd." not in name}
    sections = {"Config": details["Config"] | {"Labels": marks, "Hostname": None}, "HostConfig": details["HostConfig"]}
    return {
        f"{section}.{key}": sorted(value) if key in ("Env", "Binds") else value  # the CLI shuffles these two
        for section, fields in sections.items()
        for key, value in fields.items()
        if value not in (None, [], {})
    }


def cli_arguments(expect, folder):
    """The recorded arguments between the name and the image, with real files in the place of those that they name."""
    env_file, profile = folder / "env", folder / "seccomp.json"
    env_file.write_text("".join(f"{name}={value}\n" for name, value in expect.get("containerEnv", {}).items()))
    profile.write_text(json.dumps(PROFILE, indent=2))
    return [
        str(env_file) if text == "<env-file>" else f"seccomp={profile}" if text.startswith("seccomp=") else text
        for text in expect["createArgs"][3:-3]
    ]


@pytest.mark.parametrize("case", list(_novel_cases()))
def test_recorded_arguments(case, containers, tmp_path):
    if any(item.get("uid") or item.get("gid") for item in case["tree"]) and os.geteuid() != 0:
        pytest.skip("its folders' owners need root")
    with ours.beside_gateway(case):
        inquiry = ours.inquire(case, case["session"], case.get("agent"), user=Owner(0, 0))
    seccomp = json.dumps(PROFILE, separators=(",", ":")) if inquiry.record.docker.get("seccompProfile") else None
    try:
        made = containers.by_api(container_spec(inquiry.config, inquiry.record, seccomp=seccomp))
    except Refusal:
        made = None
    assert made == containers.by_cli(cli_arguments(case["expect"], tmp_path))


@pytest.mark.usefixtures("as_root")
@pytest.mark.parametrize(
    "case", [case for name, case in SANDBOXED.items() if name.startswith("started-")], ids=lambda case: case["id"]
)
def test_through_the_controller(case, containers, tmp_path):
    """These cases name an image and a prefix of their own, and limits that any engine can start a container with."""
    expect, api = case["expect"], containers.api
    image, twin = expect["createArgs"][-3], f"twin-{expect['name']}"
    env = {name: value for name, value in os.environ.items() if name == "PATH" or name.startswith("DOCKER_")}
    env |= case["env"] | {"PYTHONPATH": str(ROOT), "CLAWHERD_KEEP_WARM": case["session"]}
    with cases.laid_out(case) as top:
        api.tag(containers.image, *image.split(":"))
        try:
            command = [sys.executable, "-m", "controller", "run", "--once", *cases.options(case)]
            done = subprocess.run(command, env=env, cwd=top, capture_output=True, text=True, timeout=120)
            assert done.returncode == 0, done.stdout + done.stderr
            command = [containers.program, "create", "--name", twin, *cli_arguments(expect, tmp_path)]
            subprocess.run([*command, image, *KEEP_ALIVE], check=True)
            api.start(twin)
            assert comparable(api.inspect_container(expect["name"])) == comparable(api.inspect_container(twin))
        finally:
            for name in expect["name"], twin:
                with suppress(APIError):
                    api.remove_container(name, force=True, v=True)
            api.remove_image(image)


def joined(*parts):
    return st.tuples(*(st.sampled_from(part) for part in parts)).map("".join)


SIZES = joined(
    ["8", "64", "0.5", "1.25", ".5", "7.", "1e3", "-1", "0", "", "+9"], ["", " "], [*"mMgGtkbx", "MiB", "gb", ""]
)
BOUNDS = ["0", "1", "1024", "-1", "+5", "007", "1.5", "x", ""]
# A flag, its values, the field that it sets, and our reading of a value.
FLAGS = {
    "--memory": (SIZES | st.integers(2**23, 2**40).map(str), "Memory", lambda text: flags.size("memory", text)),
    "--cpus": (
        st.floats(0.01, 1).map(number) | st.integers(1, 100).map(lambda n: number(n / 100)),
        "NanoCpus",
        lambda text: flags.nano_cpus(float(text)),
    ),
    "--ulimit": (
        joined(
            ["nofile=", "core=", "rttime=", "as=", "NOFILE=", "files="],
            BOUNDS,
            ["", "", *(f":{bound}" for bound in BOUNDS)],
        ).filter(lambda text: text[-1] != "="),
        "Ulimits",
        lambda text: flags.ulimits(dict([text.split("=")])),
    ),
    "--cap-drop": (
        joined(["", "cap_", "CAP_"], ["net_raw", "CHOWN", "all", "ALL"]),
        "CapDrop",
        lambda text: flags.capabilities([text]),
    ),
    "--add-host": (
        joined(["db", "a.b", ""], [":"], ["192.0.2.1", "2001:db8::1", "host-gateway", "nowhere", ""]),
        "ExtraHosts",
        lambda text: [flags.extra_host(text)],
    ),
    "--gpus": (
        joined(
            ["all", "2", "0", "count=1", "device=0", '"device=0,1"', "driver=nvidia", "many", "x=1"],
            ["", ",capabilities=utility", ',"capabilities=compute,utility"', ",driver=other", ",options=a=b", ",3"],
        ),
        "DeviceRequests",
        lambda text: [flags.gpu_request(text)],
    ),
}


@pytest.mark.parametrize("flag", FLAGS)
def test_flag_is_read_as_the_cli_reads_it(flag, containers):
    values, field, read = FLAGS[flag]

    @settings(max_examples=settings().max_examples // 4)
    @given(values.map(trim).filter(bool))
    def check(text):
        try:
            made = containers.by_api({"Cmd": KEEP_ALIVE, "HostConfig": {field: read(text)}})
        except Refusal:
            made = None
        expected = containers.by_cli([flag, text])
        assert (made and [made.get(f"HostConfig.{field}")]) == (expected and [expected.get(f"HostConfig.{field}")])

    check()
