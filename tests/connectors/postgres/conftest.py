import pytest

from tests.support.postgres import Database


@pytest.fixture
def empty_db(postgres, tmp_path):
    with Database(postgres, tmp_path) as database:
        yield database


@pytest.fixture
def db(empty_db):
    empty_db("CREATE TABLE t (id int PRIMARY KEY, v text)")
    return empty_db
