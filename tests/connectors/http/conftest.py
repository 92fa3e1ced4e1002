import contextlib

import pytest

from headrace.testing import RunningDestination, RunningSource
from tests.support.http import Server
from tests.support.plugins import as_text, builtin


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def reading(server, cleanup, tmp_path):
    def start(settings, position=None):
        usual = {"url": server.url, "pollMs": 10, "stateDir": tmp_path, "validateConnection": False}
        source = RunningSource(builtin("http"), as_text(usual | settings))
        return cleanup.enter_context(source).start(position)

    return start


@pytest.fixture
def writing(server, cleanup):
    def start(settings):
        usual = {"url": server.url, "validateConnection": False}
        destination = RunningDestination(builtin("http"), as_text(usual | settings))
        return cleanup.enter_context(destination).start()

    return start
