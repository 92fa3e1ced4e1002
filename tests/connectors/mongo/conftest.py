import pytest

from tests.support.mongo import Database


@pytest.fixture
def db(mongo, tmp_path):
    with Database(mongo, tmp_path) as database:
        yield database


@pytest.fixture
def own_db(own_mongo, tmp_path):
    """On a server that a test may kill or reconfigure."""
    with Database(own_mongo, tmp_path) as database:
        yield database
