"""Browser containers are counted apart, and removed, but never made."""

import pytest

from tests.lab import images
from tests.lab.site import MAIN

pytestmark = pytest.mark.engine
REMOVE = ("remove", "Drained")


@pytest.fixture
def browsing(site):
    browser = {"enabled": True, "image": images.sandbox(), "containerPrefix": f"{site.prefix}browser-"}
    site.configure({"browser": browser}, tools={"sandbox": {"tools": {"alsoAllow": ["browser"]}}})
    site.session()
    assert site.converge() == [("create", "Missing")]
    site.browser, _ = site.build_as_gateway(browser=True)
    return site


def test_it_is_shown_and_counted_apart(browsing):
    controller = browsing.start()
    assert [(row["kind"], row["phase"]) for row in browsing.mine()] == [("browser", "Ready"), ("sandbox", "Ready")]
    assert (
        controller.metric("clawherd_browsers", phase="Ready")
        == controller.metric("clawherd_sandboxes", phase="Ready")
        == 1
    )
    assert controller.metric("clawherd_containers", state="running") == 1


def test_drifted_it_goes_once_cold_and_is_not_replaced(browsing):
    site, scope_key = browsing, browsing.explain()["scopeKey"]
    site.execute(site.browser, "sleep 600", detach=True)  # a browser always has processes
    site.stores.register(site.browser, scope_key, kind="browser")
    site.configure({"browser": {"headless": True}})
    assert site.converge() == []
    assert site.state_of(site.browser) == ("RebuildPending", "ConfigChanged")
    site.stores.register(site.browser, scope_key, kind="browser", used=600)
    assert site.converge() == [("delete", "ConfigChanged"), REMOVE]
    assert list(site.containers()) == [site.explain()["name"]]


def test_stopped_it_is_left_to_the_gateway(browsing):
    browsing.api.kill(browsing.browser)
    assert browsing.converge() == []


def test_it_goes_with_its_sandbox(browsing):
    browsing.delete_session(MAIN)
    assert browsing.converge().count(("delete", "SessionGone")) == 2
    assert browsing.containers() == {}


def test_it_goes_when_browsing_is_turned_off(browsing):
    browsing.configure({"browser": {"enabled": False}})
    assert browsing.converge() == [("delete", "BrowserOff"), REMOVE]
