import contextlib

import pytest

from headrace.testing import RunningDestination, RunningSource
from tests.support.kafka import QUICK_SESSION, new_group
from tests.support.plugins import as_text, builtin


@pytest.fixture
def group():
    return new_group()


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def source(kafka, group, stack, tmp_path):
    """Starts a source in the test's group, at the oldest message unless told otherwise."""

    def start(topics, more=(), position=None):
        settings = {
            "servers": kafka.address,
            "topics": topics,
            "groupID": group,
            "stateDir": tmp_path,
        }
        settings |= {"readFromBeginning": True, **QUICK_SESSION, **dict(more)}
        return stack.enter_context(RunningSource(builtin("kafka"), as_text(settings))).start(
            position
        )

    return start


@pytest.fixture
def destination(kafka, stack):
    def start(topic, more=()):
        settings = {
            "servers": kafka.address,
            "topic": topic,
            "sdk.record.format": "payload",
            **dict(more),
        }
        return stack.enter_context(RunningDestination(builtin("kafka"), as_text(settings))).start()

    return start
