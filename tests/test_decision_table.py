"""Each row of the decision table in docs/architecture.md, on a real engine."""

import shutil
import time

import pytest

from tests.lab.site import MAIN, eventually

pytestmark = pytest.mark.engine
DAY = 86400
CREATE, REPLACE, REMOVE = ("create", "Missing"), ("replace", "ConfigChanged"), ("remove", "Drained")
READY = ("Ready", "UpToDate")
DIRECT = "agent:main:telegram:default:direct:42"


@pytest.fixture
def built(site):
    site.session()
    site.converge()
    return site


@pytest.mark.parametrize("release", ["2026.9.6", "2026.7.35", "2026.5.22", "2026.2.26"])
def test_missing_is_created_and_set_up_once(make_site, release):
    site = make_site(release)
    site.configure({"docker": {"setupCommand": "echo run >>/tmp/setup"}})
    site.session()
    assert site.state_of() == ("Pending", "Missing")
    assert site.converge("--dry-run") == [] and site.containers() == {}
    assert not (site.state / "clawherd").exists()

    assert site.converge() == [CREATE]
    assert list(site.containers()) == [site.explain()["name"]]
    assert site.converge() == []
    assert site.state_of() == READY
    assert site.execute(site.only_container(), "cat /tmp/setup") == "run"


def test_only_active_sandboxed_sessions_get_a_container(site):
    site.configure({"mode": "non-main"}, agents={"entries": {"main": {"default": True}, "unused": {}}})
    site.session(MAIN)
    site.session("agent:main:old", used=2 * DAY)
    site.session("agent:main:opted-out", sandboxMode="off")
    site.session("agent:main:active")
    assert site.converge() == [CREATE]
    assert [row["sessions"] for row in site.mine()] == [["agent:main:active"]]


def test_stopped_is_started(built):
    before = built.only_container()
    built.api.kill(before)
    assert built.state_of() == ("Pending", "Stopped")
    assert built.converge() == [("start", "Stopped")]
    assert (built.only_container(), built.state_of()) == (before, READY)


def test_drifted_and_hot_is_kept_then_rebuilt_as_it_cools(built):
    site, before = built, built.only_container()
    site.use()
    site.configure({"docker": {"memory": "64m"}})
    assert site.converge() == []
    row = site.row()
    assert (row["phase"], row["reason"], row["containerId"]) == ("RebuildPending", "ConfigChanged", before)
    assert row["waitingUntil"] == pytest.approx(row["lastUsedAt"] + 300)

    site.configure(herd={"hotWindow": "5s"})
    site.use()
    cools_at = site.row()["waitingUntil"]
    controller = site.start()
    eventually(lambda: controller.actions() == [REPLACE, REMOVE])
    details = site.api.inspect_container(site.only_container())
    assert details["HostConfig"]["Memory"] == 64 << 20
    assert int(details["Config"]["Labels"]["openclaw.createdAtMs"]) / 1000 >= cools_at - 0.001


@pytest.mark.parametrize("how", ["never used", "cold", "stopped"])
def test_drifted_and_not_hot_is_replaced(built, how):
    site, before = built, built.only_container()
    site.execute(before, "echo kept >/workspace/file")
    if how != "never used":
        site.use(ago=600 if how == "cold" else 0)
    if how == "stopped":
        site.api.kill(before)
    site.configure({"docker": {"pidsLimit": 99}})
    assert site.converge() == [REPLACE, REMOVE]
    assert site.only_container() != before
    assert site.execute(site.only_container(), "cat /workspace/file") == "kept"


def test_hot_is_replaced_at_once_where_the_gateway_would_refuse_it(built):
    built.use()
    built.configure({"workspaceAccess": "rw"})
    assert built.converge() == [REPLACE, REMOVE]


def test_an_image_rebuilt_under_the_same_tag(site):
    site.configure({"docker": {"image": site.image({"/edition": "1"})}})
    site.session()
    controller = site.start()
    eventually(lambda: site.state_of() == READY)
    site.image({"/edition": "2"})
    eventually(lambda: controller.actions() == [CREATE, ("replace", "ImageChanged"), REMOVE])
    assert site.execute(site.only_container(), "cat /edition") == "2"


def test_a_writable_root_is_only_flagged_until_recreate(site):
    site.configure({"docker": {"image": site.image({"/edition": "1"}), "readOnlyRoot": False}})
    site.session()
    site.converge()
    site.image({"/edition": "2"})
    assert site.converge() == []
    assert site.state_of() == ("RebuildPending", "ImageChanged")
    site.cli("recreate", "--outdated")
    assert site.execute(site.only_container(), "cat /edition") == "2"


def test_a_container_past_its_age(site):
    site.session()
    site.build_as_gateway(age=8 * DAY)
    assert site.converge() == [("replace", "MaxAgeReached"), REMOVE]


def test_a_mount_source_replaced_under_it(built):
    folder = built.explain()["mounts"][0]["source"]
    shutil.move(folder, f"{folder}.old")
    shutil.copytree(f"{folder}.old", folder)
    assert built.converge() == [("replace", "MountSourceReplaced"), REMOVE]


def test_agents_that_disagree_about_a_shared_sandbox(site):
    site.configure({"scope": "shared"}, agents={"entries": {"main": {"default": True}, "work": {}}})
    site.session(MAIN)
    site.session("agent:work:main")
    assert site.converge() == [CREATE]
    for key in (MAIN, "agent:work:main"):
        site.use(key, ago=600)
        assert site.converge() == []
    row = site.row()
    [warning] = row["warnings"]
    assert row["phase"] == "Ready"
    assert all(word in warning for word in ("main", "work ", "workspace-work"))


def test_paused_is_left_alone(built):
    built.api.pause(built.only_container())
    built.configure({"docker": {"memory": "64m"}})
    assert built.converge() == []
    assert built.state_of() == ("Unmanaged", "Paused")


@pytest.mark.parametrize(
    ("reason", "change"),
    [
        ("SessionGone", lambda site: site.delete_session(MAIN)),
        ("ModeOff", lambda site: site.configure({"mode": "off"})),
        ("ModeOff", lambda site: site.configure({"mode": "non-main"})),
        ("ScopeChanged", lambda site: site.configure({"scope": "agent"})),
        ("AgentGone", lambda site: site.configure(agents={"entries": {"other": {}}})),
        ("Renamed", lambda site: site.configure({"docker": {"containerPrefix": f"{site.prefix}new-"}})),
        ("Idle", lambda site: site.use(ago=2 * DAY)),
    ],
)
def test_stale_is_deleted_and_its_files_stay(built, reason, change):
    site, sandbox = built, built.explain()
    site.execute(sandbox["name"], "echo kept >/workspace/file")
    change(site)
    assert site.state_of(sandbox["name"]) == ("Stale", reason)
    assert {("delete", reason), REMOVE} <= set(site.converge())
    assert not any(name.startswith(sandbox["name"]) for name in site.containers())
    with open(f"{sandbox['mounts'][0]['source']}/file") as file:
        assert file.read() == "kept\n"


def test_stale_and_hot_waits(built):
    built.use()
    built.configure({"mode": "off"})
    assert built.converge() == []
    assert [(row["phase"], row["waitingFor"]) for row in built.mine()] == [("Stale", "it to cool")]


def test_with_no_idle_limit_nothing_goes_for_idleness(built):
    built.configure({"prune": {"idleHours": 0}})
    built.use(ago=30 * DAY)
    assert built.converge() == []
    assert built.state_of() == ("Unmanaged", "NotNeeded")


@pytest.mark.parametrize("key", ["agent:main:cron:nightly:run:1", "agent:main:dashboard:incognito-1"])
def test_what_cannot_be_derived_has_only_the_idle_limit(site, key):
    site.session(used=2 * DAY)
    name, _ = site.build_as_gateway(key)
    assert site.converge() == []
    site.configure({"docker": {"memory": "64m"}})
    assert site.converge() == []
    assert site.state_of(name) == ("Unmanaged", "NotDerivable")
    site.stores.register(name, site.row(name)["scopeKey"], used=2 * DAY)
    assert site.converge() == [("delete", "Idle"), REMOVE]


@pytest.mark.parametrize("release", ["2026.9.6", "2026.5.22"])
@pytest.mark.parametrize("scope", ["session", "agent"])
def test_a_direct_message_sandbox_is_derived_from_the_registry(make_site, release, scope):
    site = make_site(release)
    site.configure({"mode": "non-main", "scope": scope})
    site.session(MAIN)
    name, _ = site.build_as_gateway(DIRECT)
    assert site.converge() == []
    assert site.state_of(name) == READY
    site.configure({"docker": {"memory": "64m"}})
    assert site.converge() == [REPLACE, REMOVE]
    assert site.row(name)["observedHash"] == site.explain(DIRECT)["configHash"]


def test_what_is_not_provably_ours_is_never_touched(site):
    for key in (MAIN, "agent:main:b"):
        site.session(key)
    lookalike = {"openclaw.sandbox": "1", "openclaw.sessionKey": "agent:main:x", "clawherd.owner": "0" * 16}
    site.run_container(site.explain()["name"])
    site.run_container(f"{site.prefix}lookalike", lookalike)
    site.run_container(f"{site.prefix}x.retired-{'0' * 16}-000000", lookalike)
    site.build_as_gateway("agent:main:unregistered", used=9 * DAY, register=False)
    other = site.explain("agent:main:b")
    site.run_container(other["name"], lookalike, [f"{site.home}:/workspace"])
    site.stores.register(other["name"], other["scopeKey"], used=600)
    before = site.containers()

    assert site.converge() == []
    site.cli("recreate", "--all", code=None)
    site.cli("uninstall", "--yes")
    assert site.containers() == before
    assert {row["phase"] for row in site.mine()} == {"Foreign"}
    assert site.state_of() == ("Foreign", "NameTaken")


def test_creation_stops_at_the_limit_most_recently_used_first(site):
    site.configure(herd={"maxSandboxes": 2, "keepWarm": ["agent:main:warm"]})
    for number in range(4):
        site.session(f"agent:main:s{number}", used=1000 + number)
    assert site.converge() == [CREATE] * 2
    assert {row["sessions"][0] for row in site.mine() if row["phase"] == "Ready"} == {
        "agent:main:warm",
        "agent:main:s0",
    }
    site.session("agent:main:newest", used=10)
    assert site.converge() == []
    assert site.state_of("agent:main:newest") == ("Pending", "LimitReached")


def test_the_loop_follows_sessions_containers_and_the_clock(site):
    controller = site.start()
    site.session()
    eventually(lambda: controller.actions() == [CREATE])
    site.api.kill(site.only_container())
    eventually(lambda: controller.actions()[1:] == [("start", "Stopped")])
    site.api.remove_container(site.only_container(), force=True)
    eventually(lambda: controller.actions()[2:] == [CREATE])
    site.session(used=DAY - 3)
    idle_at = time.time() + 3
    eventually(lambda: controller.actions()[3:] == [("delete", "Idle"), REMOVE])
    assert time.time() >= idle_at - 0.1


def test_two_thousand_agents_cause_no_burst_and_active_users_go_first(site, proxy):
    agents = [f"a{number}" for number in range(2000)]
    site.configure(
        {"scope": "agent"},
        herd={"maxSandboxes": 12},
        agents={"ownership": "explicit", "entries": {agent: {} for agent in agents}},
    )
    for number, agent in enumerate(agents[:500]):
        site.session(f"agent:{agent}:main", used=number * 3 if number < 90 else 2 * DAY)
    assert site.converge(env=proxy.env) == [CREATE] * 12
    rows = sorted(site.mine(), key=lambda row: -row["lastUsedAt"])
    assert [row["reason"] for row in rows] == ["UpToDate"] * 12 + ["LimitReached"] * 78
    created = [call for call in proxy.calls if "/create" in call]
    assert any(rows[0]["name"] in call for call in created[:-1])
