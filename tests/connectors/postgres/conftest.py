import pytest

from tests.support.postgres import Database
from tests.support.postgres_destination import destination


@pytest.fixture
def empty_db(postgres, tmp_path):
    with Database(postgres, tmp_path) as database:
        yield database


@pytest.fixture
def db(empty_db):
    empty_db("CREATE TABLE t (id int PRIMARY KEY, v text)")
    return empty_db


@pytest.fixture(scope="module")
def shared_target(postgres, tmp_path_factory):
    with Database(postgres, tmp_path_factory.mktemp("postgres")) as db:
        db.write = destination(db).write
        yield db


@pytest.fixture
def target(shared_target):
    """An empty database, with a destination behind `write`."""
    shared_target("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return shared_target
