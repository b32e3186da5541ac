import pytest

from tests.deploy.cluster import Cluster
from tests.deploy.stand_ins import Images


@pytest.fixture(scope="session")
def stand_ins():
    made = Images()
    yield made
    made.close()


@pytest.fixture(scope="session")
def image(stand_ins):
    """Tests that use it share an xdist group, so that it is built once."""
    return stand_ins.clawherd()


@pytest.fixture(scope="session")
def gateway_image(stand_ins):
    return stand_ins.gateway()


@pytest.fixture
def cluster(as_root, tmp_path):
    """The API server alone, until `start_node`."""
    cluster = Cluster(tmp_path / "cluster")
    try:
        cluster.start_api()
        yield cluster
    finally:
        cluster.close()
