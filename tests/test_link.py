"""`link`, `publish` and `uninstall`."""

import json
import stat

import pytest

from tests.lab.site import eventually, replace_file

TYPED = """\
// my gateway
{
  gateway: { auth: { token: "gateway-token-1234" } }, // keep private
  agents: {
    ownership: 'explicit',
    defaults: {
      /* the model */ model: "mock/shell",
      sandbox: {
        mode: "all", // everything
        prune: { idleHours: 12 },
        docker: { image: "team:${TAG}", user: "1000:50", memory: "1e9",
          env: { API_TOKEN: "env-secret-1234", V: "1.10", K: "${KEY}" } },
      },
    },
    entries: {
      main: {
        name: "Main",
      },
      work: { sandbox: { mode: "off", docker: { setupCommand: "a\\nb" } } },
      far: { sandbox: { backend: "ssh", ssh: { target: "box" } } },
    },
  },
}
"""


@pytest.fixture
def unlinked(make_site):
    site = make_site(config_name="openclaw.json")
    site.config_file.write_text(TYPED)
    site.env |= {"TAG": "v7", "KEY": "from-the-environment"}
    return site


def published(site, name):
    return json.loads((site.state / f"clawherd/published/{name}.json").read_text().partition("\n")[2])


def test_link_moves_the_settings_and_nothing_else(unlinked):
    site, before = unlinked, unlinked.explain()
    done = site.cli("link", "--yes")
    assert site.explain() == before
    assert "secret" not in done.stdout and "gateway-token" not in done.stdout
    assert "upgrades do not migrate" in done.stdout

    text, written = site.config_file.read_text(), (site.state / "config.yml").read_text()
    assert text.startswith(
        TYPED[: TYPED.index("sandbox")] + 'sandbox: {"$include": ["./clawherd/published/defaults.json"]},\n'
    )
    assert 'name: "Main",' in text and "1000:50" not in text
    assert "team:${TAG}" in written and "# everything" in written and "from-the-environment" not in written
    assert published(site, "defaults")["docker"]["env"]["K"] == "${KEY}"
    [backup] = (site.state / "clawherd/backups").iterdir()
    assert backup.read_text() == TYPED
    for private in backup, site.state / "config.yml", *(site.state / "clawherd/published").iterdir():
        assert stat.S_IMODE(private.stat().st_mode) == 0o600


def test_pruning_is_handed_over_for_container_backends_only(unlinked):
    unlinked.cli("link", "--yes")
    assert published(unlinked, "defaults")["prune"] == {"idleHours": 0, "maxAgeDays": 0}
    assert published(unlinked, "agent-far")["prune"] == {"idleHours": 12, "maxAgeDays": 7}


def test_link_asks_first_and_is_safe_to_repeat(unlinked):
    site = unlinked
    site.cli("link", stdin="n\n", code=1)
    assert [file.name for file in site.state.iterdir()] == ["openclaw.json"]
    site.cli("link", stdin="y\n")
    files = {file: file.read_bytes() for file in site.state.rglob("*") if file.is_file()}
    assert "Already linked" in site.cli("link", "--yes").stdout
    assert files == {file: file.read_bytes() for file in site.state.rglob("*") if file.is_file()}


def test_link_again_takes_in_a_new_agent(unlinked):
    site = unlinked
    site.cli("link", "--yes")
    added = "entries: {\n      late: { sandbox: { workspaceAccess: 'ro' } },"
    site.config_file.write_text(site.config_file.read_text().replace("entries: {", added))
    before = site.explain("agent:late:main")
    site.cli("link", "--yes")
    assert published(site, "agent-late") == {"workspaceAccess": "ro"}
    assert site.explain("agent:late:main") == before


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        '{"gateway": {"mode": "local"}}',
        "{agents: {list: [{id: 'main', default: true}, {id: 'off', sandbox: {mode: 'all'}}]}}",
        "{agents: {$include: './agents.json5'}}",
        "{agents: {defaults: {sandbox: {$include: './sandbox.json5', scope: 'session'}}}}",
        "\ufeff" + TYPED.replace("\n", "\r\n"),
    ],
)
@pytest.mark.engine
def test_link_and_uninstall_keep_the_meaning_of_any_layout(unlinked, text):
    site = unlinked
    site.containers()
    site.config_file.write_bytes(text.encode())
    (site.state / "agents.json5").write_text("{defaults: {sandbox: {mode: 'all'}}, entries: {main: {}}}")
    (site.state / "sandbox.json5").write_text("{mode: 'all'}")
    before = site.explain()
    site.cli("link", "--yes")
    assert site.explain() == before
    site.cli("uninstall", "--yes")
    assert site.explain() == before
    after = site.config_file.read_bytes()
    assert b"clawherd" not in after and not (site.state / "config.yml").exists()
    assert after.startswith(b"\xef\xbb\xbf") == text.startswith("\ufeff")
    assert after.count(b"\r\n") == (after.count(b"\n") if "\r" in text else 0)


def test_yaml_that_the_gateway_does_not_read_is_refused(unlinked):
    site = unlinked
    (site.state / "config.yml").write_text("agents:\n  defaults:\n    sandbox:\n      mode: off\n")
    assert "run `clawherd link`" in site.cli("run", "--once", code=2).stderr
    site.cli("link", "--yes")
    assert site.explain()["sandboxed"] is False
    (site.state / "config.yml").unlink()
    assert "config.yml is missing" in site.cli("run", "--once", code=2).stderr


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (("mode: all", "mode: al"), "agents.defaults.sandbox.mode: must be 'off', 'non-main' or 'all'"),
        (("API_TOKEN:", "API-TOKEN:"), "a variable's name takes letters"),
        (("    work:", "    werk:"), "add the agent there"),
        (("  entries:", "  ownership: explicit\n  entries:"), "only sandbox sections reach the gateway"),
    ],
)
def test_an_invalid_edit_is_never_published(unlinked, edit, complaint):
    site, yaml_file = unlinked, unlinked.state / "config.yml"
    site.cli("link", "--yes")
    before, text = published(site, "defaults"), yaml_file.read_text()
    yaml_file.write_text(text.replace(*edit).replace("team:", "other:"))
    error = site.cli("publish", code=2).stderr
    assert error.startswith(f"error: {yaml_file}:{text[: text.index(edit[0])].count(chr(10)) + 1}: ")
    assert complaint in error
    assert published(site, "defaults") == before


def test_publish_writes_files_that_are_missing(unlinked):
    site = unlinked
    site.cli("link", "--yes")
    before = published(site, "agent-work")
    for file in (site.state / "clawherd/published").iterdir():
        file.unlink()
    site.cli("publish", env={"DOCKER_HOST": f"unix://{site.home}/no-engine"})
    assert published(site, "agent-work") == before


@pytest.mark.gateway
def test_a_yaml_edit_reaches_the_next_turn_and_uninstall_leaves_a_working_gateway(live):
    used, unused, yaml_file = "agent:main:used", "agent:main:unused", live.state / "config.yml"
    live.configure({"docker": {"setupCommand": "echo first >/tmp/edition"}}, agents={"entries": {"main": {}}})
    live.up()
    assert live.turn(used, "cat /tmp/edition") == ["first"]
    controller = live.start()
    live.cli("link", "--yes")

    text = (
        yaml_file.read_text()
        .replace("# hotWindow: 5m", "hotWindow: 1s")
        .replace("# keepWarm: []", f"keepWarm: [{unused}]")
    )
    replace_file(yaml_file, text.replace("echo first", "echo second"))
    eventually(lambda: live.row(used)["builtBy"] == "clawherd")
    assert live.turn(used, "cat /tmp/edition") == ["second"]
    assert live.docker_calls().count("create") == 1

    replace_file(yaml_file, text.replace("scope: session", "scope: sesion"))
    eventually(lambda: controller.metric("clawherd_config_valid") == 0)
    assert live.turn(used, "cat /tmp/edition") == ["second"]
    replace_file(yaml_file, text.replace("echo first", "echo second"))
    eventually(lambda: live.state_of(unused) == ("Ready", "UpToDate") and live.condition("ConfigValid")["status"])

    live.cli("uninstall", "--yes")
    assert list(live.containers()) == [live.explain(used)["name"]]
    assert controller.stop() == 0
    assert "$include" not in live.config_file.read_text()
    live.restart()
    assert live.turn(unused, "cat /tmp/edition") == ["second"]
