import contextlib

import pytest

from tests.support.cassandra import Table


@pytest.fixture
def table(cassandra, cql):
    with contextlib.ExitStack() as stack:
        yield lambda definition, settings=(): Table(
            cassandra, cql, stack, definition, dict(settings)
        )
