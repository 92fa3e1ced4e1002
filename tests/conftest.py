import contextlib

import pytest
from hypothesis import HealthCheck, settings

from tests.services import Cassandra, Kafka, Mongo, Postgres
from tests.services.cassandra import new_keyspace
from tests.support.host import Workspace

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "thorough", settings.get_profile("seeded"), derandomize=False, max_examples=4000
)
settings.load_profile("seeded")


@pytest.fixture
def workspace(tmp_path):
    with Workspace(tmp_path) as workspace:
        yield workspace


@pytest.fixture(scope="session")
def own_kafka():
    """A broker that a test may kill, as long as it starts it again."""
    with Kafka() as service:
        yield service


@pytest.fixture(scope="session")
def kafka(request):
    return Kafka.existing() or request.getfixturevalue("own_kafka")


@pytest.fixture(scope="session")
def own_cassandra():
    with Cassandra() as service:
        yield service


@pytest.fixture(scope="session")
def cassandra(request):
    return Cassandra.existing() or request.getfixturevalue("own_cassandra")


@pytest.fixture(scope="module")
def cql(cassandra):
    """A session in a keyspace of its own."""
    session = cassandra.connect()
    keyspace = new_keyspace(session)
    yield session
    with contextlib.suppress(Exception):
        session.execute(f"DROP KEYSPACE {keyspace}")
    session.cluster.shutdown()


@pytest.fixture(scope="session")
def own_postgres():
    with Postgres() as service:
        yield service


@pytest.fixture(scope="session")
def postgres(request):
    return Postgres.existing() or request.getfixturevalue("own_postgres")


@pytest.fixture(scope="session")
def own_mongo():
    with Mongo() as service:
        yield service


@pytest.fixture(scope="session")
def mongo(request):
    return Mongo.existing() or request.getfixturevalue("own_mongo")
