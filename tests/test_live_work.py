"""A turn or a process keeps its container, whatever else happens."""

import os
import time

import pytest

from tests.lab.site import MAIN, eventually
from tests.lab.stores import ms

pytestmark = pytest.mark.engine
KEY, DAY = "agent:main:chat", 86400
SWAP = [("replace", "ConfigChanged"), ("remove", "Drained")]
UNTIL_RELEASED = "while [ ! -e /workspace/release ]; do sleep 0.1; done; echo done >/workspace/result"
STARTING = {"activeWriterRunId": "new", "lastRunId": "old", "status": "done"}


@pytest.fixture
def cold(site):
    """A sandbox that the gateway built and last used 15 minutes ago, and whose hash clawherd has checked."""
    site.session(KEY, used=900)
    site.name, site.id = site.build_as_gateway(KEY, used=900)
    site.folder = site.state / "sandboxes" / site.name.removeprefix(site.prefix)
    assert site.converge() == []
    return site


def drift(site):
    site.configure({"docker": {"memory": "64m"}})


@pytest.mark.parametrize("script", [UNTIL_RELEASED, f"setsid sh -c '{UNTIL_RELEASED}' >/dev/null 2>&1 &"])
def test_a_change_during_a_long_command_or_background_job(cold, script):
    site = cold
    site.execute(site.id, script, detach=True)
    drift(site)
    controller = site.start()
    eventually(lambda: "running process" in site.row(KEY)["message"])
    assert site.state_of(KEY) == ("RebuildPending", "ConfigChanged")
    assert site.only_container() == site.id
    (site.folder / "release").touch()
    eventually(lambda: controller.actions() == SWAP)
    assert (site.folder / "result").read_text() == "done\n"


def test_a_second_sleep_is_work_not_the_keep_alive(cold):
    cold.execute(cold.id, "setsid sleep infinity >/dev/null 2>&1 &")
    drift(cold)
    assert cold.converge() == []


@pytest.mark.parametrize("row", [{"status": "running"}, STARTING])
def test_a_turn_that_is_only_thinking(cold, row):
    cold.stores.lease()
    cold.session(KEY, used=900, **row)
    cold.configure({"workspaceAccess": "rw"})
    cold.converge()
    cold.cli("recreate", "--all", "--timeout", "0", code=1)
    assert cold.containers()[cold.name] == cold.id
    assert cold.row(KEY)["waitingFor"] == f"a turn of {KEY}"
    cold.session(KEY, used=900, status="done")
    assert cold.converge() == SWAP


def test_a_turn_that_a_dead_gateway_left_does_not_count_for_ever(cold):
    cold.stores.lease(started=2 * 3600, expires_in=-3000)
    cold.session(KEY, used=3600, status="running")
    drift(cold)
    assert cold.converge() == SWAP


def test_a_turn_of_the_main_session_may_be_in_any_direct_message_sandbox(site):
    site.configure({"mode": "non-main"})
    name, _ = site.build_as_gateway("agent:main:signal:default:direct:+1555")
    site.session(MAIN, used=900)
    site.converge()
    site.session(MAIN, used=900, status="running")
    drift(site)
    assert site.converge() == []
    assert site.row(name)["waitingFor"] == f"a turn of {MAIN}"


@pytest.mark.parametrize(("scope", "main"), [("per-sender", MAIN), ("global", "global")])
def test_a_write_to_the_main_session_may_be_a_direct_message_starting(make_site, scope, main):
    site = make_site("2026.5.22")
    site.configure({"mode": "non-main"}, session={"scope": scope})
    (site.state / "identity").mkdir()
    (site.state / "identity/device.json").write_text("{}")  # a gateway has run here
    name, old = site.build_as_gateway("agent:main:signal:default:direct:+1555")
    site.stores.put_sessions("main", {main: {"updatedAt": ms(900)}})
    site.converge()
    site.stores.put_sessions("main", {main: {"updatedAt": ms()}})
    drift(site)
    controller = site.start()
    eventually(lambda: site.row(name)["waitingFor"] == "a turn that may be starting" and len(site.containers()) == 2)
    assert (site.containers()[name], controller.actions()) == (old, [])


@pytest.mark.parametrize("edit", [{"scope": "agent"}, {"mode": "off"}])
def test_a_turn_keeps_its_container_when_an_edit_moves_its_session(cold, edit):
    cold.session(KEY, used=900, status="running", startedAt=ms(900))
    cold.configure(edit)
    assert cold.converge() == []
    assert cold.only_container() == cold.id


def test_a_first_turn_is_the_gateways_to_provision(site):
    site.session(KEY, used=0, activeWriterRunId="first")
    assert site.converge() == []
    assert site.state_of(KEY) == ("Pending", "GatewayProvisions")


def test_a_turn_that_begins_during_the_build_stops_the_swap(cold, proxy):
    proxy.after = lambda call: call.endswith("/start") and cold.session(KEY, used=0, **STARTING)
    drift(cold)
    assert ("replace", "ConfigChanged") not in cold.converge(env=proxy.env)
    assert cold.containers()[cold.name] == cold.id


def test_a_command_that_begins_as_the_name_is_taken_finishes_in_the_retired_container(cold, proxy):
    started = []
    proxy.before = lambda call: "retired" in call and started.append(cold.execute(cold.id, UNTIL_RELEASED, detach=True))
    drift(cold)
    controller = cold.start(env=proxy.env)
    eventually(lambda: "running process" in cold.row(KEY)["message"] and cold.row(KEY)["draining"])
    assert cold.containers()[cold.name] != cold.id
    (cold.folder / "release").touch()
    eventually(lambda: controller.actions() == SWAP)
    assert (len(started), (cold.folder / "result").read_text()) == (1, "done\n")


def test_the_gateway_wins_a_name_that_it_takes_between_the_renames(cold, proxy):
    theirs = []
    proxy.after = lambda call: "retired" in call and theirs.append(cold.build_as_gateway(KEY, used=0)[1])
    drift(cold)
    cold.converge(env=proxy.env)
    assert cold.containers() == {cold.name: theirs[0]}


def test_old_but_busy_is_spared_with_a_warning(site):
    site.session(KEY)
    _, old = site.build_as_gateway(KEY, age=8 * DAY)
    site.execute(old, "sleep 600", detach=True)
    assert site.converge() == []
    assert site.state_of(KEY) == ("RebuildPending", "MaxAgeReached")
    assert "the gateway's own pruning" in site.row(KEY)["warnings"][0]


@pytest.mark.parametrize("moment", ["/top", "retired"])
def test_the_user_comes_back_just_in_time(cold, proxy, moment):
    cold.use(KEY, ago=2 * DAY)
    proxy.after = lambda call: moment in call and cold.use(KEY)
    cold.converge(env=proxy.env)
    assert cold.containers() == {cold.name: cold.id}
    assert cold.execute(cold.name, "echo back") == "back"


def test_a_container_made_again_under_the_same_name_is_not_the_one_chosen_for_removal(cold, proxy):
    theirs = []

    def remake(call):
        if "retired" in call and not theirs:
            cold.api.remove_container(cold.id, force=True)
            theirs.append(cold.build_as_gateway(KEY, used=0)[1])

    cold.use(KEY, ago=2 * DAY)
    proxy.before = remake
    cold.converge(env=proxy.env)
    assert cold.only_container() == theirs[0]


def test_containers_of_failed_runs_go_and_a_starting_one_stays(site):
    for number in range(5):
        site.build_as_gateway(f"agent:main:job-{number}")
    site.session(KEY, used=0, activeWriterRunId="first")
    starting = site.build_as_gateway(KEY, used=0, register=False)
    site.converge()
    assert list(site.containers().items()) == [starting]


def test_leftover_processes_are_counted_and_can_be_given_a_limit(cold):
    for _ in range(3):
        cold.execute(cold.id, "exec sleep 600", detach=True)
    cold.configure(herd={"resyncInterval": "1s"})
    controller = cold.start()
    eventually(lambda: controller.metric("clawherd_leftover_processes") == 3)
    assert controller.metric("clawherd_leftover_process_oldest_seconds") > 0
    drift(cold)
    row = eventually(lambda: (row := cold.row(KEY))["phase"] == "RebuildPending" and row)
    assert row["leftoverProcesses"]["count"] == 3
    cold.configure(herd={"leftoverProcessLimit": "2s"})
    eventually(lambda: controller.actions() == SWAP)


def test_a_build_is_staged_at_once_but_swapped_only_after_the_gateway_has_reloaded(cold, proxy):
    cold.stores.lease()
    times = {}
    proxy.before = lambda call: times.setdefault("swap" if "retired" in call else call.partition("?")[0], time.time())
    controller = cold.start(env=proxy.env)
    edited_at = time.time()
    drift(cold)
    eventually(lambda: controller.actions() == SWAP)
    assert times["POST /containers/create"] < times["swap"]
    assert times["swap"] > edited_at + 3


def test_with_reloading_off_the_swap_waits_for_the_gateways_restart(cold):
    cold.stores.lease()
    cold.configure({"docker": {"memory": "64m"}}, gateway={"reload": {"mode": "off"}})
    assert cold.converge() == []
    assert "restart" in cold.row(KEY)["waitingFor"]
    assert not cold.condition("ConfigInForce")["status"]
    cold.stores.lease(started=0)
    assert cold.converge() == SWAP


@pytest.mark.parametrize("access", ["none", "ro", "rw"])
def test_new_folders_belong_to_the_gateways_user(site, as_root, access):
    os.chown(site.state, 1000, 1000)
    site.configure({"workspaceAccess": access}, herd={"keepWarm": [KEY]})
    site.converge()
    made = [path for path in site.state.rglob("*") if path != site.config_file]
    assert {(path.lstat().st_uid, path.lstat().st_gid) for path in made} == {(1000, 1000)}
    assert site.execute(site.only_container(), "id -u") == "1000"
    assert site.converge() == []


def test_a_symlink_in_the_place_of_the_skills_is_never_mounted(cold):
    cold.api.remove_container(cold.id, force=True)
    (cold.folder / "skills").rmdir()
    (cold.folder / "skills").symlink_to(cold.home)
    cold.converge(code=1)
    assert cold.containers() == {}
    assert cold.state_of(KEY) == ("Failed", "SkillsReplaced")


def test_a_bind_that_the_gateway_would_refuse_is_not_built(cold):
    (cold.state / "workspace").mkdir()
    (cold.state / "workspace/data").symlink_to("/etc")
    cold.configure(
        {"docker": {"binds": [f"{cold.state}/workspace/data:/data"], "dangerouslyAllowExternalBindSources": True}}
    )
    cold.converge(code=1)
    assert (cold.state_of(KEY), cold.only_container()) == (("Failed", "BindBlocked"), cold.id)


@pytest.mark.parametrize("release", ["2026.9.6", "2026.5.22"])
def test_a_folder_that_the_host_does_not_have_is_refused_by_name(make_site, release):
    site = make_site(release)
    site.configure({"workspaceAccess": "rw"}, agents={"defaults": {"workspace": "/opt/inside-only"}})
    site.session(KEY)
    site.env["CLAWHERD_GATEWAY_MOUNT"] = f"{site.state}:/home/node/.openclaw"
    site.converge(code=1)
    assert site.containers() == {}
    assert "/opt/inside-only" in site.row(KEY)["message"]
