import contextlib
import itertools
from urllib.parse import quote

import pytest

from headrace.http import TransportConfig
from headrace.http.client import Client
from headrace.testing import RunningSource
from tests.services.odata import OData
from tests.support.http import Server
from tests.support.plugins import as_text, builtin

_numbers = itertools.count()


class Shop:
    """Empty entity sets on the real server."""

    def __init__(self, url):
        number = next(_numbers)
        self.url, self.rows, self.lines = url, f"Rows{number}", f"Lines{number}"
        self.client = Client(url, TransportConfig())

    def send(self, method, path, entity=None):
        url = f"{self.url}/{quote(path, safe='()=,')}"
        return self.client.request(method, url, json=entity).require_ok()

    def add(self, rows):
        for row in rows:
            self.send("POST", self.rows, row)


@pytest.fixture(scope="session")
def odata():
    with OData() as service:
        yield service


@pytest.fixture
def shop(odata):
    return Shop(odata.address)


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.fixture
def reading(tmp_path):
    def start(settings, position=None):
        source = RunningSource(builtin("odata"), as_text(usual | settings))
        return cleanup.enter_context(source).start(position)

    usual = {"pollMs": 10, "stateDir": tmp_path}
    with contextlib.ExitStack() as cleanup:
        yield start
