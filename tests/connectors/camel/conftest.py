import pytest

from tests.services.activemq import ActiveMQ


@pytest.fixture(scope="session")
def own_activemq():
    """A broker that a test may kill, as long as it starts it again."""
    with ActiveMQ() as service:
        yield service


@pytest.fixture(scope="session")
def activemq(request):
    return ActiveMQ.existing() or request.getfixturevalue("own_activemq")
