import pytest

from tests.connectors.etcd.namespace import Namespace
from tests.services.etcd import Etcd


@pytest.fixture(scope="session")
def own_etcd():
    with Etcd() as service:
        yield service


@pytest.fixture
def space(request, tmp_path):
    with Namespace(Etcd.existing() or request.getfixturevalue("own_etcd"), tmp_path) as namespace:
        yield namespace


@pytest.fixture
def own_space(own_etcd, tmp_path):
    """On a server that a test may kill, as long as it starts it again."""
    with Namespace(own_etcd, tmp_path) as namespace:
        yield namespace
