import pytest

from tests.services.mariadb import MariaDB
from tests.support.debezium import OnMariaDB, OnPostgres


@pytest.fixture(scope="session")
def own_mariadb():
    with MariaDB() as service:
        yield service


@pytest.fixture(scope="session")
def mariadb(request):
    return MariaDB.existing() or request.getfixturevalue("own_mariadb")


@pytest.fixture
def pg(postgres, tmp_path):
    with OnPostgres(postgres, tmp_path) as database:
        yield database


@pytest.fixture
def maria(mariadb, tmp_path):
    with OnMariaDB(mariadb, tmp_path) as database:
        yield database


@pytest.fixture(params=["pg", "maria"])
def db(request):
    database = request.getfixturevalue(request.param)
    database("CREATE TABLE t (id int PRIMARY KEY, v int DEFAULT 1234)")
    return database
