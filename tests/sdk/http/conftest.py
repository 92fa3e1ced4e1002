import pytest

from tests.support.http import Server


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.fixture
def other():
    """Another origin."""
    with Server() as server:
        yield server
