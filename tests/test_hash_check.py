"""A gateway whose hash we get wrong causes no rebuild loop, and no turn is blocked."""

import pytest

from tests.lab.gateway import LiveSite
from tests.lab.site import eventually
from tests.lab.stores import Stores, ms

pytestmark = pytest.mark.engine
A, B, C = "agent:main:a", "agent:main:b", "agent:main:c"
CREATE = ("create", "Missing")


def test_on_first_meeting_it_only_observes_until_a_hash_matches(site):
    for key in (A, B):
        site.session(key)
    site.build_as_gateway(A, configHash="from an older config")
    assert site.converge() == []
    assert site.condition("HashVerified")["reason"] == site.state_of(A)[1] == "HashUnverified"
    site.session(C)
    site.build_as_gateway(C)
    assert sorted(site.converge()) == [CREATE, ("remove", "Drained"), ("replace", "ConfigChanged")]


def test_a_fresh_container_with_another_hash_stops_us_until_one_matches(site):
    site.configure(herd={"hotWindow": "0s"})
    site.session(A)
    site.converge()
    site.session(B)
    theirs = site.build_as_gateway(B, used=0, configHash="not ours")
    assert site.converge() == [("delete", "HashMismatch"), ("remove", "Drained")]
    site.configure({"docker": {"memory": "64m"}})
    assert site.converge() == []
    assert list(site.containers().items()) == [theirs]
    assert "check --release" in site.condition("HashVerified")["message"]

    site.build_as_gateway(A, used=0)
    assert ("replace", "ConfigChanged") in site.converge()
    assert site.condition("HashVerified")["status"]


def test_a_container_that_a_turn_passes_over_is_withdrawn_and_not_made_again(site):
    site.session(A)
    site.converge()
    site.session(A, used=0, startedAt=ms(), status="done")
    assert site.converge() == [("delete", "PassedOver"), ("remove", "Drained")]
    assert site.converge() == []
    assert "runs on the host" in site.condition("SandboxesUsed")["message"]
    site.build_as_gateway(A, used=0)
    assert site.state_of(A) == ("Ready", "UpToDate")
    assert site.condition("SandboxesUsed")["status"]


def test_an_unknown_release_is_watched_until_a_hash_matches(make_site):
    site = make_site("2027.1.1")
    del site.env["CLAWHERD_RELEASE"]
    entries = {"main": {"default": True}, "novel": {"sandbox": {"docker": {"shmSize": "1g"}}}}
    site.configure(agents={"entries": entries})
    site.stores.lease(expires_in=-1)
    for key in (A, B, "agent:novel:a"):
        site.session(key)
    assert site.converge() == []
    assert site.json("status")["release"] == "2027.1.1"
    site.build_as_gateway(A)
    assert site.converge() == [CREATE]
    assert site.state_of("agent:novel:a") == ("Unmanaged", "UnknownKey")


def test_containers_of_the_release_before_do_not_vouch_for_an_unknown_one(site):
    site.session(A)
    site.build_as_gateway(A)
    site.converge()
    site.session(B)
    assert site.converge("--release", "2027.1.1") == []


def test_an_upgrade_while_running_retires_the_old_names_and_keeps_their_workspaces(make_site):
    site = make_site("2026.5.22")
    del site.env["CLAWHERD_RELEASE"]
    site.configure()
    site.session(A)
    site.session(B)
    old_name, _ = site.build_as_gateway(A)
    site.execute(old_name, "true")
    old = site.explain(A)
    controller = site.start()
    eventually(lambda: controller.actions() == [CREATE])

    site.stores = Stores(site.state, "2026.9.6")
    for key in (A, B):
        site.session(key)
    site.stores.register(old_name, old["scopeKey"], used=3600)
    eventually(lambda: site.json("status")["release"] == "2026.9.6")
    assert old_name in site.containers()
    site.session(C, used=0, activeWriterRunId="first")
    site.build_as_gateway(C, used=0)
    site.session(C, used=0)
    eventually(lambda: set(site.containers()) == {site.explain(key)["name"] for key in (A, B, C)})
    assert (site.state / "sandboxes" / old_name.removeprefix(site.prefix)).is_dir()


@pytest.mark.gateway
def test_beside_the_real_gateway_with_a_wrong_release_or_locale(make_site):
    live = make_site(kind=LiveSite)
    live.configure({"docker": {"env": {"AA": "1", "Z": "2"}}})
    live.up()
    live.env |= {"CLAWHERD_KEEP_WARM": f"{A},{B}", "CLAWHERD_HOT_WINDOW": "0s"}

    controller = live.start("--release", "2026.5.22")
    assert live.turn(C, "echo fine") == ["fine"]
    assert "drop or correct --release" in live.condition("HashVerified")["message"]
    assert (controller.stop(), controller.actions()) == (0, [])
    controller = live.start()
    eventually(lambda: controller.actions() == [CREATE] * 2)
    controller.stop()

    # Danish sorts AA after Z, so from here on every hash of ours is wrong, and nothing says so beforehand.
    controller = live.start("--gateway-env", "LANG=da_DK.UTF-8")
    eventually(lambda: controller.actions().count(("remove", "Drained")) == 3)
    for key in ("agent:main:d", A, B, C):
        assert live.turn(key, "echo fine") == ["fine"]
    eventually(lambda: live.condition("HashVerified")["reason"] == "HashMismatch")
    for key in ("agent:main:d", A, B, C) * 2:
        assert live.turn(key, "echo fine") == ["fine"]
    assert controller.actions().count(("replace", "ConfigChanged")) == 3
