"""Whatever goes wrong, the end is that of an undisturbed run, and nothing is left over."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager

import docker
import pytest

from tests.lab import images, tools
from tests.lab.site import eventually

pytestmark = pytest.mark.engine
A, B = "agent:main:a", "agent:other:b"
CREATE, REPLACE, REMOVE = ("create", "Missing"), ("replace", "ConfigChanged"), ("remove", "Drained")
READY = ("Ready", "UpToDate")


@pytest.fixture
def pair(site):
    """Two agents with one sandbox each."""
    site.configure(agents={"entries": {"main": {"default": True}, "other": {}}})
    site.session(A)
    site.session(B)
    site.converge()
    return site


def settled(site, count):
    rows = site.mine()
    return len(site.containers()) == len(rows) == count and all(row["phase"] == "Ready" for row in rows)


def break_main(site, **docker):
    """Breaks the agent main, in an edit that also changes the other."""
    site.configure({"docker": {"memory": "64m"}}, agents={"entries": {"main": {"sandbox": {"docker": docker}}}})


# The controller


@pytest.mark.parametrize("task", ["create", "replace", "delete"])
def test_killed_after_each_engine_call_in_turn(site, proxy, task):
    site.configure({"docker": {"setupCommand": "echo run >>/tmp/setup"}})
    for fatal_call in range(3, 60):
        site.session(A)
        site.converge()
        if task == "create":
            site.api.remove_container(site.only_container(), force=True)
        elif task == "replace":
            site.configure({"docker": {"pidsLimit": 100 + fatal_call}})
        else:
            site.delete_session(A)

        proxy.calls.clear()
        victim = site.start("--once", env=proxy.env, ready=False)
        proxy.after = lambda _, victim=victim, n=fatal_call: len(proxy.calls) >= n and victim.process.kill()
        survived = victim.process.wait(60) == 0
        for name in site.containers():
            assert "." in name or site.execute(name, "cat /tmp/setup") == "run", "half built under its real name"
        site.converge()
        assert settled(site, 0 if task == "delete" else 1)
        assert [site.execute(name, "cat /tmp/setup") for name in site.containers()] == ["run"] * (task != "delete")
        if survived:
            break
    assert survived and fatal_call > 8


def test_sigterm_undoes_the_build_in_hand(pair):
    before = pair.containers()
    pair.configure({"docker": {"setupCommand": "touch /workspace/begun; sleep 600"}})
    controller = pair.start()
    eventually(lambda: len(list(pair.state.glob("sandboxes/*/begun"))) == 2)
    assert controller.stop() == 0
    assert pair.containers() == before


def test_sigterm_finishes_the_swap_in_hand(site, proxy):
    site.session(A)
    site.converge()
    old = site.only_container()
    controller = site.start(env=proxy.env)
    proxy.after = lambda call: "retired" in call and (controller.process.terminate(), time.sleep(0.5))
    site.configure({"docker": {"memory": "64m"}})
    assert controller.process.wait(20) == 0
    assert site.containers()[site.explain(A)["name"]] != old
    assert site.converge() == [REMOVE]


def test_a_second_controller_is_refused(site):
    site.start()
    assert "another clawherd is acting" in site.cli("run", "--once", code=1).stderr
    site.cli("run", "--once", "--dry-run")


_WITH_A_MOVABLE_CLOCK = """
import pathlib, time
real, offset = time.time, pathlib.Path("offset")
time.time = lambda: real() + float(offset.read_text() or 0)
from controller.cli import main
main()
"""


@pytest.mark.parametrize("jump", [30 * 86400, -30 * 86400])
def test_a_clock_that_jumps(pair, jump):
    site, before, offset = pair, pair.containers(), pair.home / "offset"
    site.session(A, used=0, status="running")
    site.configure(herd={"resyncInterval": "1s"})
    offset.write_text("0")
    site.command, usual = [sys.executable, "-c", _WITH_A_MOVABLE_CLOCK], site.command
    controller = site.start()
    site.command = usual
    (site.home / "next").write_text(str(jump))
    (site.home / "next").rename(offset)
    eventually(lambda: "the clock jumped" in controller.log)
    time.sleep(2)
    assert site.containers() == before
    offset.write_text("0")
    site.session("agent:main:new")
    eventually(lambda: settled(site, 3))
    assert controller.actions() == [CREATE]


# The engine


def test_no_engine_is_one_sentence(site):
    for command in ["run", "--once"], ["plan"], ["gc"], ["recreate", "--all"]:
        errors = site.cli(*command, code=1, env={"DOCKER_HOST": f"unix://{site.home}/none"}).stderr
        assert errors.splitlines()[-1].endswith("start Docker, or point DOCKER_HOST at it")


def test_an_engine_that_is_absent_at_start_and_later_vanishes(site, proxy):
    site.session(A)
    proxy.down()
    controller = site.start(env=proxy.env, ready=False)
    eventually(lambda: controller.get("/readyz") == (503, "the engine does not answer\n"))
    assert controller.get("/healthz")[0] == 200
    proxy.up()
    eventually(lambda: settled(site, 1))
    proxy.down()
    eventually(lambda: controller.metric("clawherd_engine_up") == 0)
    site.api.kill(site.only_container())
    proxy.up()
    eventually(lambda: controller.actions() == [CREATE, ("start", "Stopped")])


def test_an_engine_that_never_answers(pair, proxy):
    site, before = pair, pair.containers()
    controller = site.start(env=proxy.env)
    proxy.hangs = True
    eventually(lambda: controller.metric("clawherd_engine_up") == 0, 60)
    assert "does not answer" in site.condition("EngineUp")["message"]
    assert {row["containerId"] for row in site.mine()} == set(before.values())
    assert controller.get("/healthz")[0] == 200
    site.configure({"docker": {"memory": "64m"}})
    proxy.hangs = False
    eventually(lambda: sorted(controller.actions()) == [REMOVE, REMOVE, REPLACE, REPLACE])
    site.api.kill(site.explain(A)["name"])
    eventually(lambda: ("start", "Stopped") in controller.actions(), 30)  # by an event, well before the next resync


def test_dropped_events_and_a_stale_list(pair, proxy):
    site = pair
    site.configure(herd={"resyncInterval": "1s"})
    controller = site.start(env=proxy.env)
    proxy.drops_events = True
    site.api.kill(site.explain(A)["name"])
    eventually(lambda: controller.actions() == [("start", "Stopped")])

    proxy.repeats_full_list = True
    site.configure({"docker": {"memory": "64m"}})
    eventually(lambda: controller.actions().count(REMOVE) == 2)
    # A stale list that lands during a removal can cost a spare build, which never gets the name.
    rebuilt = {name: held for name, held in site.containers().items() if "." not in name}
    time.sleep(3)
    proxy.repeats_full_list = False
    eventually(lambda: settled(site, 2) and site.containers() == rebuilt)
    assert controller.actions().count(REPLACE) == 2


def test_a_list_of_containers_that_are_gone_starts_no_build(pair, proxy):
    site = pair
    site.configure(herd={"resyncInterval": "1h"})
    controller = site.start(env=proxy.env)
    site.api.kill(site.explain(A)["name"])
    eventually(lambda: controller.actions() == [("start", "Stopped")])
    proxy.drops_events = proxy.repeats_full_list = True
    site.configure({"docker": {"memory": "64m"}})
    eventually(lambda: controller.actions().count(REMOVE) == 2)
    done = controller.actions()

    site.configure(herd={"resyncInterval": "1s"})
    time.sleep(4)
    assert controller.actions() == done


@contextmanager
def own_engine(folder):
    flags = ["--bridge=none", "--iptables=false", "--ip-forward=false", "--ip-masq=false", "--shutdown-timeout=1"]
    places = [f"--data-root={folder}/data", f"--exec-root={folder}/exec", f"--pidfile={folder}/pid"]
    places += [f"--host=unix://{folder}/sock", f"--containerd-namespace=ns{os.getpid()}"]
    with open(f"{folder}/log", "a") as log:
        daemon = subprocess.Popen([tools.program("dockerd"), *flags, *places], stdout=log, stderr=log)
    try:
        eventually(lambda: os.path.exists(f"{folder}/sock"))
        yield docker.APIClient(f"unix://{folder}/sock")
    finally:
        daemon.terminate()
        daemon.wait()


def test_a_real_restart_of_the_engine(make_site, as_root):
    site, folder = make_site(), tempfile.mkdtemp()
    site.env["DOCKER_HOST"] = f"unix://{folder}/sock"
    site.configure(herd={"keepWarm": [A]})
    try:
        with own_engine(folder) as api:
            images.build(images.sandbox(), api=api)
            controller = site.start()
            eventually(lambda: site.state_of(A) == READY)
        eventually(lambda: controller.metric("clawherd_engine_up") == 0)
        with own_engine(folder) as api:
            eventually(lambda: site.state_of(A) == READY and controller.actions()[-1] == ("start", "Stopped"))
            assert [container["State"] for container in api.containers(all=True)] == ["running"]
    finally:
        shutil.rmtree(folder, ignore_errors=True)


# The gateway's files


@contextmanager
def locked(path):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; UPDATE schema_meta SET updated_at = 1"
        )
        yield


@contextmanager
def torn(path):
    whole = path.read_bytes()
    path.write_bytes(whole[: min(len(whole) // 2, 3000)])
    yield
    path.write_bytes(whole)


@contextmanager
def missing(path):
    path.rename(path.parent.parent / "away")
    yield
    (path.parent.parent / "away").rename(path)


@contextmanager
def of_a_newer_schema(path):
    with closing(sqlite3.connect(path)) as database:
        [version] = database.execute("PRAGMA user_version").fetchone()
        database.execute("PRAGMA user_version = 999")
        yield
        database.execute(f"PRAGMA user_version = {version}")


@pytest.mark.parametrize("which", ["sessions", "registry"])
@pytest.mark.parametrize(
    ("release", "fault"), [*(("2026.9.6", f) for f in (locked, torn, missing, of_a_newer_schema)), ("2026.5.22", torn)]
)
def test_a_store_that_cannot_be_read_is_not_empty(make_site, release, fault, which):
    site = make_site(release)
    site.configure()
    site.session(A)
    name, old = site.build_as_gateway(A)
    controller = site.start()
    registry = [*site.state.glob("state/*.sqlite"), *site.state.glob("sandbox/containers/*")]
    with fault(site.stores.session_file("main") if which == "sessions" else registry[0]):
        site.configure({"docker": {"memory": "64m"}})
        eventually(lambda: not site.condition("StoresReadable")["status"])
        assert site.state_of(name) == ("Unmanaged", "StoreUnreadable")
        assert site.only_container() == old
    eventually(lambda: controller.actions() == [REPLACE, REMOVE])


def test_an_unreadable_store_at_start_blocks_only_its_agent(pair):
    pair.configure({"docker": {"memory": "64m"}})
    with torn(pair.stores.session_file("main")):
        assert pair.converge(code=1) == [REPLACE, REMOVE]
    assert pair.converge() == [REPLACE, REMOVE]


def test_reading_leaves_the_gateways_files_as_they_were(site):
    site.session(A)
    site.use(A, ago=600)

    def files():
        return {path: path.read_bytes() for top in ("agents", "state") for path in (site.state / top).rglob("*.*")}

    before = files()
    assert site.converge() == [CREATE]
    assert files() == before


def test_a_full_disk(make_site, as_root):
    site = make_site(config_name="openclaw.json")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m,nr_inodes=200", "none", site.state], check=True)
    try:
        site.configure()
        site.session(A)
        site.cli("link", "--yes")
        controller = site.start()
        eventually(lambda: settled(site, 1))
        yaml_file, published = site.state / "config.yml", site.state / "clawherd/published/defaults.json"
        before = published.read_text()
        subprocess.run(["sh", "-c", "cat /dev/zero >filler"], cwd=site.state, capture_output=True)
        with yaml_file.open("r+") as file:
            file.write(yaml_file.read_text().replace("      docker:\n", "      docker:\n        memory: 64m\n"))
        eventually(lambda: "No space left" in site.condition("ConfigInForce")["message"])
        assert (published.read_text(), controller.actions()) == (before, [CREATE])

        (site.state / "filler").unlink()
        eventually(lambda: controller.actions() == [CREATE, REPLACE, REMOVE])
        assert "64m" in published.read_text() and not list(site.state.rglob(".clawherd-*"))
    finally:
        subprocess.run(["umount", "--lazy", site.state], check=True)


# Builds


def test_a_failing_setup_command(pair):
    site, old = pair, pair.row(A)["containerId"]
    controller = site.start()
    break_main(site, env={"TOKEN": "hunter2-secret"}, setupCommand='echo "cannot log in with $TOKEN"; exit 3')
    eventually(lambda: len(controller.actions("failure")) >= 3)
    row = site.row(A)
    assert (row["phase"], row["reason"], row["containerId"]) == ("Failed", "SetupFailed", old)
    assert "code 3: cannot log in with ***" in row["message"]
    assert site.state_of(B) == READY and sorted(controller.actions()) == [REMOVE, REPLACE]
    assert row["waitingUntil"] is None or row["waitingUntil"] > time.time()
    failure = json.loads((site.state / "clawherd/findings.json").read_text())["failures"][row["name"]]
    assert failure[5] - failure[4] >= 2 ** (failure[3] - 1), "each wait is twice the last"
    outputs = [controller.log, controller.get("/metrics")[1], site.cli("status").stdout, site.cli("plan").stdout]
    assert not any(
        "hunter2" in output for output in [*outputs, *(f.read_text() for f in site.state.glob("clawherd/*.json"))]
    )

    break_main(site, setupCommand="true")
    eventually(lambda: settled(site, 2))


def test_hanging_setup_commands_hold_up_no_other_sandbox(pair):
    site = pair
    site.stores.put_sessions("main", {f"agent:main:{number}": {} for number in range(18)})
    break_main(site, setupCommand="echo begun; sleep 600")
    controller = site.start()
    eventually(lambda: controller.actions() == [REPLACE, REMOVE], 60)
    assert controller.actions("failure") == []
    controller.stop()

    site.stores.put_sessions("main", {f"agent:main:{number}": None for number in range(18)})
    site.configure(herd={"setupTimeout": "1s"})
    site.converge(code=1)
    assert site.state_of(A) == ("Failed", "SetupTimedOut")
    assert "begun" in site.row(A)["message"] and len(site.containers()) == 2


def test_a_missing_image(pair):
    site, old, image = pair, pair.row(A)["containerId"], f"clawherd-{pair.prefix}image:latest"
    break_main(site, image=image)
    assert f"the engine has no image {image}; build or pull it" in site.cli("run", "--once", code=1).stderr
    assert (site.state_of(A), site.row(A)["containerId"], site.state_of(B)) == (("Failed", "ImageMissing"), old, READY)
    assert site.api.images(image) == []
    site.start()
    site.image()
    eventually(lambda: settled(site, 2))


def test_an_image_without_python_does_not_replace_a_working_one(make_site):
    site = make_site(config_name="openclaw.json")
    site.configure()
    site.session(A)
    site.converge()
    old, image = site.only_container(), site.image(python=False)
    site.configure({"docker": {"image": image}})
    site.converge(code=1)
    assert site.only_container() == old
    assert f"{image} has no python3" in site.row(A)["message"]
    site.cli("recreate", "--all")
    assert "no python3" in site.row(A)["warnings"][0]


@pytest.mark.parametrize("delay", ["0", "0.4"])
def test_an_image_that_exits_at_once(pair, delay):
    site, old = pair, pair.row(A)["containerId"]
    break_main(site, image=site.image(changes=[f'ENTRYPOINT ["sh", "-c", "sleep {delay}; echo mangled; exit 7"]']))
    assert site.converge(code=1) == [REPLACE, REMOVE]
    assert "exits at once, with code 7: mangled" in site.row(A)["message"]
    assert site.row(A)["containerId"] == old and len(site.containers()) == 2


def test_a_container_that_keeps_stopping_is_started_ever_more_slowly(site):
    script = "while [ ! -e /workspace/poison ]; do sleep 0.1; done; exit 1"
    site.configure({"docker": {"image": site.image(changes=[f'ENTRYPOINT ["sh", "-c", "{script}"]'])}})
    site.session(A)
    controller = site.start()
    eventually(lambda: settled(site, 1))
    site.execute(site.only_container(), "touch /workspace/poison")
    poisoned_at = time.time()
    eventually(lambda: len(controller.actions("failure")) >= 3)
    assert time.time() > poisoned_at + 3
    assert eventually(lambda: "with code 1" in site.row(A)["message"])


# Other gateways


def test_two_gateways_whose_names_clash(make_site):
    ours, theirs = make_site("2026.5.22"), make_site("2026.5.22")
    theirs.prefix = ours.prefix
    for site in (ours, theirs):
        site.configure()
        site.session(A)
    name, container_id = theirs.build_as_gateway(A)
    ours.use(A, ago=3600)  # the gateway adopts by name, so both registries can list it
    ours.configure({"docker": {"memory": "64m"}})
    assert ours.converge() == []
    assert ours.state_of(name) == ("Foreign", "NameTaken")
    ours.delete_session(A)
    assert ours.converge() == []
    assert ours.only_container() == container_id


def test_builds_leave_no_sockets_open(site):
    site.configure({"docker": {"setupCommand": "true"}}, herd={"keepWarm": [A]})
    controller = site.start()
    open_files = []
    for edition in range(12):
        site.configure({"docker": {"pidsLimit": 100 + edition}})
        eventually(lambda: settled(site, 1))
        open_files.append(controller.metric("process_open_fds"))
    assert open_files[-1] <= open_files[2] + 4
