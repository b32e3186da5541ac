"""What operators see and do, with and without a running controller."""

import json
import os
import subprocess

import pytest

from controller.cli import main
from tests.lab.site import MAIN, ROOT, eventually, replace_file

pytestmark = pytest.mark.engine
WORK = "agent:work:main"


@pytest.fixture
def two(site):
    site.configure({"docker": {"memory": "512m"}}, agents={"entries": {"main": {"default": True}, "work": {}}})
    site.session(MAIN)
    site.session(WORK)
    site.converge()
    return site


@pytest.fixture(params=["alone", "beside a controller"])
def either(two, request):
    if request.param != "alone":
        two.start()
    return two


def test_only_some_are_outdated(site):
    site.configure(agents={"entries": {"main": {"default": True}, "work": {}}})
    for agent, count in ("main", 34), ("work", 6):
        site.stores.put_sessions(agent, {f"agent:{agent}:{number}": {} for number in range(count)})
    site.converge()
    site.cli("plan", "--exit-code")
    before, image = site.containers(), site.image()
    site.configure(agents={"entries": {"work": {"sandbox": {"docker": {"image": image}}}}})

    steps = site.json("plan", "--exit-code", code=1)["actions"]
    assert [(step["action"], step["agent"], step["changes"][0]["wanted"]) for step in steps] == [
        ("replace", "work", image)
    ] * 6
    site.converge()
    assert {name for name, held in site.containers().items() if held != before[name]} == {
        step["name"] for step in steps
    }


def test_plan_previews_a_draft_with_its_changed_fields_and_no_secrets(either):
    site, draft = either, either.home / "draft.yml"
    draft.write_text(site.config_file.read_text().replace("memory: 512m", "memory: 1g\n        env: {PASS: hunter2}"))
    before, shown = site.containers(), site.cli("plan", draft).stdout
    assert all(
        line in shown
        for line in ("memory: 512m → 1g", "env.PASS: unset → ***", "env.LANG: *** → unset", "2 to replace")
    )
    assert "hunter2" not in shown and "\x1b" not in shown
    assert "Nothing to do" in site.cli("plan").stdout and site.containers() == before


def test_a_setting_that_has_not_arrived(two):
    site, data = two, two.state / "workspace/data"
    data.mkdir(parents=True)
    site.session(MAIN, used=900, status="running")
    site.configure(agents={"entries": {"main": {"sandbox": {"docker": {"binds": [f"{data}:/data:ro"]}}}}})
    assert f"mount /data: unset → {data}:ro" in site.cli("status", "--phase", "rebuildpending").stdout
    answer = site.json("where", "--session", MAIN, "/data/file")
    assert (answer["outdated"], answer["mount"]) == (True, None)
    site.session(MAIN)
    site.converge()
    assert site.json("where", "--session", MAIN, "/data/file")["hostPath"] == f"{data}/file"


def test_status_filters_and_statistics(either):
    [row] = either.json("status", "--agent", "work", "--stats")["sandboxes"]
    assert row["sessions"] == [WORK] and row["configHash"] == row["observedHash"]
    assert 0 < row["memoryBytes"] < 512 << 20 and row["cpuPercent"] >= 0
    assert either.json("status", "--phase", "Failed")["sandboxes"] == []


def test_watch_prints_each_change(two):
    command = [*two.command, "status", "--watch", "--json", "--agent", "work"]
    with subprocess.Popen(command, env=two.env, stdout=subprocess.PIPE) as watch:
        try:
            assert json.loads(watch.stdout.readline())["sandboxes"][0]["phase"] == "Ready"
            two.api.kill(two.explain(WORK)["name"])
            assert json.loads(watch.stdout.readline())["sandboxes"][0]["reason"] == "Stopped"
        finally:
            watch.terminate()


@pytest.mark.parametrize("user", ["", "4321:4321"])
def test_where_agrees_with_the_container(site, user):
    site.configure({"docker": {"user": user}})
    site.session()
    as_configured = site.json("where", "--session", MAIN, "out.txt")
    site.converge()
    folder = site.explain()["mounts"][0]["source"]
    os.symlink("/tmp", f"{folder}/scratch")
    assert site.json("where", "--session", MAIN, "out.txt") == as_configured | {"basis": "container"}
    for path, host_path in [
        ("out.txt", f"{folder}/out.txt"),
        ("/workspace/skills/../skills/x", f"{folder}/skills/x"),
        ("/tmp/x", None),
        ("scratch/x", None),
        ("/bin/x", None),
    ]:
        answer = site.json("where", "--session", MAIN, path)
        assert answer["writable"] == (
            site.execute(site.only_container(), f"touch {path} 2>/dev/null && echo yes") == "yes"
        )
        assert (answer["hostPath"], answer["survivesRebuild"]) == (host_path, host_path is not None)


def test_a_running_controller_gives_the_same_answers(two):
    questions = [("explain", "--agent", "work"), ("where", "--session", MAIN, "out.txt")]
    alone = [two.json(*question) for question in questions]
    two.start()
    assert [two.json(*question) for question in questions] == alone
    two.cli("explain", "--agent", "nobody", code=1)
    replace_file(two.config_file, "agents: [")
    two.cli(*questions[0], code=2)


def test_explain_names_the_rule_and_where_commands_run(site):
    site.configure({"mode": "non-main"}, tools={"exec": {"host": "gateway"}})
    site.session("agent:main:guest", sandbox="required")
    site.env["DOCKER_HOST"] = f"unix://{site.home}/none"
    assert "no: mode is non-main, and this is the main session" in site.cli("explain", "--to", "+15555550123").stdout
    assert "do not run in this sandbox" in site.explain("agent:main:group")["warnings"][0]
    target = site.explain("agent:main:guest")["exec"]
    assert (target["host"], target["elevated"]["refused"]) == ("sandbox", "elevated-unavailable")


def test_recreate_skips_the_hot_window_and_touches_nothing_else(either):
    site, before = either, either.containers()
    site.use(WORK)
    site.cli("recreate", "--agent", "work")
    after, name = site.containers(), site.explain(WORK)["name"]
    assert [changed for changed in after if after[changed] != before.get(changed)] == [name]
    site.cli("recreate", name[-8:])
    assert site.containers()[name] != after[name]
    site.cli("recreate", "no-such-name", code=2)


def test_recreate_waits_for_a_busy_one(two):
    old = two.row(WORK)["containerId"]
    two.start()
    two.execute(old, "while [ ! -e /tmp/release ]; do sleep 0.1; done", detach=True)
    [result] = two.json("recreate", "--session", WORK, "--timeout", "1")["sandboxes"]
    assert (result["result"], two.row(WORK)["containerId"]) == ("requested", old)
    two.execute(old, "touch /tmp/release", detach=True)
    eventually(lambda: old not in two.containers().values())


def test_suspend_and_resume(two):
    site, name = two, two.explain(WORK)["name"]
    old = site.containers()[name]
    site.cli("suspend", name)
    controller = site.start()
    site.configure({"docker": {"memory": "64m"}})
    eventually(lambda: len(controller.actions()) == 2)
    assert (site.state_of(WORK)[0], site.containers()[name]) == ("Suspended", old)
    site.cli("suspend")
    assert {row["phase"] for row in site.mine()} == {"Suspended"}
    site.cli("resume")
    eventually(lambda: len(controller.actions()) == 4)


def test_a_session_ends_and_its_folder_is_deleted_only_on_request(two):
    site = two
    folder, kept = (site.explain(key)["mounts"][0]["source"] for key in (WORK, MAIN))
    site.execute(site.explain(WORK)["name"], "head -c 5000 /dev/zero >result")
    lookalike = site.state / "sandboxes/project-0123abcd"
    lookalike.mkdir()
    site.configure(agents={"entries": {"third": {"workspace": str(lookalike)}}})
    controller = site.start()
    assert site.json("gc")["folders"] == []
    site.delete_session(WORK)
    eventually(lambda: controller.metric("clawherd_reclaimable_bytes") == 5000)
    assert [(f["path"], f["bytes"]) for f in site.json("gc")["folders"]] == [(folder, 5000)]

    site.cli("gc", "--yes")
    site.cli("gc", "--all", stdin="n\n", code=1)
    site.cli("gc", kept, "--yes", code=2)
    assert os.path.exists(f"{folder}/result")
    site.cli("gc", "--all", "--yes")
    assert sorted(os.listdir(site.state / "sandboxes")) == sorted([os.path.basename(kept), lookalike.name])


def test_doctor_gives_each_failure_its_fix(two):
    two.cli("doctor")
    two.configure(
        {"docker": {"image": "clawherd-absent:1", "binds": ["/srv/elsewhere:/data"]}},
        tools={"exec": {"host": "gateway"}},
    )
    shown = two.cli("doctor", code=1).stdout
    for advice in ("no image clawherd-absent:1; build it", "set dangerouslyAllowExternalBindSources", "on paper only"):
        assert advice in shown


def test_session_keys_stay_text(site):
    key = 'agent:main:\x1b]0;owned\x07\x1b[2J[bold]$(touch x)"\n{{.Id}}\u202e+15555550123'
    site.session(key)
    controller = site.start()
    eventually(lambda: site.state_of(key) == ("Ready", "UpToDate"))
    site.session(key, used=900, status="running")
    site.configure({"docker": {"memory": "64m"}})
    eventually(lambda: "waiting for a turn" in controller.log)
    for command in (["status"], ["plan"], ["explain", "--session", key]):
        shown = site.cli(*command).stdout
        assert "\\x1b]0;owned\\x07" in shown and shown.replace("\n", "").isprintable()
    assert not any(text in controller.get("/metrics")[1] for text in ("+15555550123", site.prefix))
    assert all(json.loads(line) for line in controller.log.splitlines())


def test_metrics_have_their_names_and_a_scrape_never_calls_the_engine(two, proxy):
    controller = two.start(env=proxy.env)
    two.execute(two.row(MAIN)["containerId"], "true --password=hunter2")
    two.api.kill(two.row(WORK)["containerId"])
    eventually(lambda: controller.metric("clawherd_convergence_seconds_count") == 1)
    assert controller.metric("clawherd_actions_total", action="start", reason="Stopped", result="success") == 1
    assert (
        controller.metric("clawherd_sandboxes", phase="Ready")
        == controller.metric("clawherd_containers", state="running")
        == 2
    )
    assert controller.metric("clawherd_engine_call_duration_seconds_count", call="start") == 1
    for name in [
        "reconcile_duration_seconds_count",
        "last_success_timestamp_seconds",
        "config_valid",
        "engine_up",
        "build_info",
    ]:
        assert controller.metric(f"clawherd_{name}") > 0
    proxy.hangs = True
    assert "hunter2" not in controller.get("/metrics")[1] + controller.log


def test_an_out_of_memory_kill_is_counted(site):
    site.configure({"docker": {"memory": "8m", "memorySwap": "8m"}})
    site.session()
    controller = site.start()
    eventually(lambda: site.state_of() == ("Ready", "UpToDate"))
    site.execute(site.only_container(), "x=x; while true; do x=$x$x; done")
    eventually(lambda: controller.metric("clawherd_oom_kills_total") > 0)


def test_the_schema_lists_the_keys(site):
    definitions = site.json("schema")["$defs"]
    assert definitions["Sandbox"]["properties"]["mode"]["enum"] == ["off", "non-main", "all"]
    assert "hotWindow" in definitions["Herd"]["properties"] and definitions["Docker"]["additionalProperties"] is False


@pytest.mark.parametrize("name", main.commands)
def test_each_command_has_an_example_and_a_place_in_the_manual(name):
    assert f"clawherd {name}" in main.commands[name].help
    assert f"## {name}" in (ROOT / "docs/commands.md").read_text().replace(", ", "\n## ")


def test_files_written_by_format_version_1_open(two):
    name = two.explain(WORK)["name"]
    replace_file(two.state / "clawherd/requests.json", json.dumps({"version": 1, "suspended": [name]}))
    assert two.state_of(WORK)[0] == "Suspended"
    replace_file(two.state / "clawherd/requests.json", json.dumps({"version": 2}))
    two.configure({"docker": {"memory": "64m"}})
    assert two.converge(code=1) == []
    assert "newer clawherd" in two.condition("StoresReadable")["message"]
