"""The Compose files, run by real Compose with the real gateway."""

import json
import os
import shutil

import pytest
import yaml

from tests.deploy.programs import ALERTS, fetch, query, run
from tests.deploy.stand_ins import RELEASE
from tests.lab import tools
from tests.lab.gateway import TOKEN
from tests.lab.site import MAIN, ROOT, eventually, replace_file

pytestmark = pytest.mark.tools
DEPLOY = ROOT / "deploy"


def compose(*arguments, **details):
    return run(tools.program("docker-compose"), *arguments, **details)


def lending(image):
    return [f"{folder}:{folder}:ro" for folder in image.lent]


@pytest.fixture
def project(as_root, live, stand_ins, image, gateway_image):
    """Compose on deploy/compose.yaml, with what users get wrong: another uid, and a workspace outside the state."""
    script = "cd /prometheus && exec prometheus --config.file=/etc/prometheus/prometheus.yml"
    prometheus = stand_ins.with_host_programs("prometheus", script)
    tools.program("prometheus")
    engine_socket = live.api._custom_adapter.socket_path
    folders = [live.state, live.lab, live.home / "work", live.home / ".openclaw-auth-profile-secrets"]
    for folder in folders:
        folder.mkdir(exist_ok=True)
    del live.config["gateway"]["auth"]["token"]
    live.configure({"workspaceAccess": "rw"})
    run("chown", "-R", "1234:1234", *folders)
    variables = {
        "COMPOSE_PROJECT_NAME": f"compose-{live.prefix}x",
        "OPENCLAW_CONFIG_DIR": live.state,
        "OPENCLAW_WORKSPACE_DIR": live.home / "work",
        "OPENCLAW_USER": "1234:1234",
        "OPENCLAW_DOCKER_SOCKET": engine_socket,
        "DOCKER_GID": os.stat(engine_socket).st_gid,
        "OPENCLAW_GATEWAY_TOKEN": TOKEN,
        "OPENCLAW_IMAGE": gateway_image.reference,
        "DOCKER_CLI_IMAGE": stand_ins.docker_cli().reference,
        "CLAWHERD_IMAGE": image.reference,
        "PROMETHEUS_IMAGE": prometheus.reference,
    }
    variables |= dict.fromkeys(["OPENCLAW_GATEWAY_PORT", "CLAWHERD_PORT", "PROMETHEUS_PORT"], 0)
    (live.home / "env").write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
    gateway = {"image": stand_ins.name("with-cli"), "volumes": [*lending(gateway_image), f"{live.lab}:/lab"]}
    services = {"openclaw-gateway": gateway, "prometheus": {"volumes": lending(prometheus)}}
    override = live.home / "override.yaml"
    override.write_text(yaml.safe_dump({"services": services, "networks": {"default": {"internal": True}}}))
    files = ["--env-file", live.home / "env", "-f", DEPLOY / "compose.yaml", "-f", override, "--profile=monitoring"]

    def call(*arguments):
        return compose(*files, *arguments, env={"DOCKER_BUILDKIT": "0"}, seconds=300)

    yield call
    print(call("logs", "--tail=40"))
    call("down", "--volumes", "--timeout=1")


@pytest.mark.gateway
@pytest.mark.xdist_group("image")
def test_up_a_turn_an_edit_convergence_and_a_scrape(project, live):
    def address(service):
        networks = live.api.inspect_container(project("ps", "-q", service).strip())["NetworkSettings"]["Networks"]
        return next(iter(networks.values()))["IPAddress"]

    def clawherd(*arguments):
        return json.loads(project("exec", "-T", "clawherd", "clawherd", *arguments, "--json"))

    project("up", "-d", "openclaw-gateway", "clawherd", "prometheus")
    eventually(lambda: fetch(f"http://{address('openclaw-gateway')}:18789/readyz"), 240)
    [first] = live.turn(MAIN, "echo mine >/workspace/note; cat /etc/hostname")
    assert (live.home / "work/note").stat().st_uid == 1234

    clawherd("link", "--yes")
    config = yaml.safe_load((live.state / "config.yml").read_text())
    config["agents"]["defaults"]["sandbox"]["docker"]["env"] = {"COLOUR": "green"}
    replace_file(live.state / "config.yml", yaml.safe_dump(config | {"clawherd": {"hotWindow": "1s"}}))

    def rebuilt():
        [row] = [row for row in clawherd("status")["sandboxes"] if MAIN in row["sessions"]]
        return (row["phase"], row["builtBy"]) == ("Ready", "clawherd") and row["name"]

    ours = live.api.inspect_container(eventually(rebuilt, 90))["Id"][:12]
    assert ours != first
    assert live.turn(MAIN, "cat /etc/hostname /workspace/note; echo $COLOUR") == [f"{ours}\nmine\ngreen"]
    assert [check for check in clawherd("doctor")["checks"] if check["level"] == "failure"] == []

    prometheus = f"{address('prometheus')}:9090"
    eventually(lambda: query(prometheus, f'clawherd_build_info{{job="clawherd", release="{RELEASE}"}}'))
    [loaded] = json.loads(fetch(f"http://{prometheus}/api/v1/rules"))["data"]["groups"]
    assert len(loaded["rules"]) == len(yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"])

    project("kill", "clawherd")
    assert live.turn(MAIN, "cat /etc/hostname") == [ours]


def test_the_add_on_gives_clawherd_the_mounts_of_an_existing_gateway(tmp_path):
    volumes = [
        "${OPENCLAW_CONFIG_DIR}:/home/node/.openclaw",
        "${OPENCLAW_WORKSPACE_DIR}:/home/node/.openclaw/workspace",
        "/var/run/docker.sock:/var/run/docker.sock",
    ]
    theirs = {"services": {"openclaw-gateway": {"image": "openclaw:local", "volumes": volumes}}}
    (tmp_path / "docker-compose.yml").write_text(yaml.safe_dump(theirs))
    (tmp_path / ".env").write_text("OPENCLAW_CONFIG_DIR=/srv/state\nOPENCLAW_WORKSPACE_DIR=/srv/work\n")
    shutil.copy(DEPLOY / "compose.clawherd.yaml", tmp_path)
    command = ["-f", "docker-compose.yml", "-f", "compose.clawherd.yaml", "config"]
    assert "stat -c %g" in compose(*command, cwd=tmp_path, code=1)

    services = yaml.safe_load(compose(*command, cwd=tmp_path, env={"DOCKER_GID": "999"}))["services"]
    ours, gateways = ([(v["source"], v["target"]) for v in services[name]["volumes"]] for name in sorted(services))
    assert ours == gateways
    assert (services["clawherd"]["user"], services["clawherd"]["group_add"]) == ("1000:1000", ["999"])


def test_monitoring_is_behind_a_profile_and_mounts_files_that_exist():
    env = {"DOCKER_GID": "999", "OPENCLAW_GATEWAY_TOKEN": TOKEN}
    files = ["--env-file", DEPLOY / "env.example", "-f", DEPLOY / "compose.yaml"]
    assert sorted(compose(*files, "config", "--services", env=env).split()) == ["clawherd", "openclaw-gateway"]
    services = yaml.safe_load(compose(*files, "--profile=monitoring", "config", env=env))["services"]
    assert {port["host_ip"] for service in services.values() for port in service["ports"]} == {"127.0.0.1"}
    mounted = {volume["target"]: volume["source"] for volume in services["grafana"]["volumes"]}
    assert all(map(os.path.isfile, mounted.values()))
    [provider] = yaml.safe_load((DEPLOY / "grafana/dashboards.yaml").read_text())["providers"]
    assert mounted[f"{provider['options']['path']}/clawherd.json"] == str(ALERTS.with_name("dashboard.json"))
