import os

import pytest
from hypothesis import HealthCheck, settings

from tests.lab.gateway import LiveSite
from tests.lab.proxy import EngineProxy
from tests.lab.site import Site
from tests.lab.tools import Missing

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("seeded"), derandomize=False, max_examples=5000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from _skipping_what_is_missing())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from _skipping_what_is_missing())


def _skipping_what_is_missing():
    try:
        return (yield)
    except Missing as missing:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(missing))


@pytest.fixture
def make_site(tmp_path):
    sites = []

    def make(*arguments, kind=Site, **details):
        sites.append(kind(tmp_path / f"home{len(sites)}", *arguments, **details))
        return sites[-1]

    yield make
    for site in sites:
        site.close()


@pytest.fixture
def site(make_site):
    """YAML with no gateway: mode all, scope session."""
    site = make_site()
    site.configure()
    return site


@pytest.fixture
def live(make_site):
    """Beside the real gateway, which `up()` starts."""
    return make_site(kind=LiveSite)


@pytest.fixture
def as_root():
    if os.geteuid() != 0:
        raise Missing("this test needs root")


@pytest.fixture
def proxy():
    proxy = EngineProxy().up()
    yield proxy
    proxy.close()
