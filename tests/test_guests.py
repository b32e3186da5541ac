"""Sessions that a role requires to be sandboxed, and chats that have opted out."""

import pytest

from tests.lab.site import eventually

pytestmark = pytest.mark.engine
CREATE = ("create", "Missing")
ANN, ANN_AGAIN, BOB, CHANNEL = (f"agent:main:{name}" for name in ("ann", "ann-again", "bob", "channel"))


def guest(site, key, profile=None, **entry):
    actor = {"type": "human", "source": "profile" if profile else "channel", "id": profile or "1"}
    site.session(key, sandbox="required", createdActor=actor, **entry)


def writable_sources(site, key):
    return {mount["Source"] for mount in site.api.inspect_container(site.row(key)["name"])["Mounts"] if mount["RW"]}


def test_a_guests_stopped_sandbox_stays_stopped_until_the_guest_returns(site):
    guest(site, ANN, "ann")
    controller = site.start()
    eventually(lambda: controller.actions() == [CREATE])
    container = site.only_container()
    site.execute(container, "echo mine >file")
    site.api.stop(container)
    eventually(lambda: site.state_of(ANN) == ("Unmanaged", "GuestStopped"))
    site.configure({"docker": {"memory": "64m"}})
    controller.stop()
    assert site.converge() == []
    assert site.state_of(ANN) == ("Unmanaged", "GuestStopped")

    site.start()
    guest(site, ANN, "ann", used=0)
    eventually(lambda: site.state_of(ANN) == ("Ready", "UpToDate"))
    assert site.execute(site.row(ANN)["name"], "cat file") == "mine"


def test_each_creator_is_isolated_and_an_opt_out_never_beats_a_requirement(site):
    site.configure({"mode": "off", "scope": "shared", "workspaceAccess": "rw"})
    guest(site, ANN, "ann")
    guest(site, ANN_AGAIN, "ann")
    guest(site, BOB, "bob", sandboxMode="off")
    guest(site, CHANNEL)
    guest(site, f"{CHANNEL}-2")
    assert site.converge() == [CREATE] * 4
    assert sorted(site.row(ANN)["sessions"]) == [ANN, ANN_AGAIN]
    assert not any(writable_sources(site, key) for key in (ANN, BOB, CHANNEL))


@pytest.mark.parametrize("how", ["a writable bind", "a root inside the workspace"])
def test_guests_who_would_share_a_folder_get_nothing_built(site, how):
    shared = site.state / "workspace/shared"
    shared.mkdir(parents=True)
    by_bind = {"docker": {"binds": [f"{shared}:/shared"]}}
    site.configure(by_bind if how == "a writable bind" else {"workspaceAccess": "ro", "workspaceRoot": str(shared)})
    guest(site, ANN, "ann")
    guest(site, BOB, "bob")
    assert "guests would share" in site.cli("run", "--once", code=1).stderr
    assert site.containers() == {}
    assert site.state_of(ANN) == site.state_of(BOB) == ("Failed", "GuestsWouldShare")


@pytest.mark.gateway
def test_rows_that_the_real_gateway_writes(live):
    """Guests sign in through a trusted proxy, which the test stands in for by sending its headers."""
    role = {"sessions": {"others": "view"}, "agents": "*", "scopes": ["operator.read", "operator.write"]}
    proxy = {"userHeader": "x-forwarded-user", "allowLoopback": True}
    proxy["deviceAutoApprove"] = {"enabled": True, "scopes": role["scopes"]}
    live.configure({"mode": "off", "workspaceAccess": "rw"})
    live.config["gateway"] |= {
        "trustedProxies": ["127.0.0.1"],
        "auth": {"mode": "trusted-proxy", "trustedProxy": proxy},
        "roles": {"default": "guest", "definitions": {"guest": role | {"sandbox": "required"}}},
    }
    live.save()
    live.up()
    controller = live.start(env={"CLAWHERD_HOT_WINDOW": "1s"})

    def signed_in(user):
        return {"x-forwarded-user": f"{user}@example.test", "x-forwarded-for": "192.0.2.1"}

    for key, user in (ANN, "ann"), (ANN_AGAIN, "ann"), (BOB, "bob"):
        live.rpc("sessions.create", {"key": key}, signed_in(user))
    eventually(lambda: controller.actions() == [CREATE] * 2)

    def hostname(key, user):
        return live.turn(key, "cat /etc/hostname", signed_in(user))[0]

    assert hostname(ANN, "ann") == hostname(ANN_AGAIN, "ann") != hostname(BOB, "bob")
    eventually(lambda: [row["phase"] for row in live.mine()] == ["Ready"] * 2)
    assert ":principal:" in live.row(ANN)["scopeKey"] and not writable_sources(live, ANN)
    live.configure({"docker": {"memory": "64m"}})
    eventually(lambda: controller.actions().count(("replace", "ConfigChanged")) == 2)
    assert [hostname(key, user) for key, user in ((ANN, "ann"), (BOB, "bob"))] == [
        live.row(k)["containerId"][:12] for k in (ANN, BOB)
    ]
    assert "create" not in live.docker_calls()


@pytest.mark.gateway
def test_an_opt_out_that_the_real_gateway_writes_ends_the_need_and_deletes_nothing(live):
    live.up().turn(ANN, "true")
    controller = live.start(env={"CLAWHERD_HOT_WINDOW": "0s"})
    container = live.only_container()
    live.rpc("sessions.patch", {"key": ANN, "sandboxMode": "off"})
    eventually(lambda: live.state_of(ANN) == ("Unmanaged", "NotNeeded"))
    assert (live.explain(ANN)["sandboxed"], live.only_container()) == (False, container)
    live.api.remove_container(container, force=True)
    eventually(lambda: live.row(ANN) == {})
    assert controller.actions() == []
