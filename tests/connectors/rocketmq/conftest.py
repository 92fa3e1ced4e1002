import contextlib
import uuid

import pytest

from headrace.testing import RunningDestination, RunningSource
from tests.services.rocketmq import QUICK_START, RocketMQ
from tests.services.rocketmq_client import tool_for
from tests.support.plugins import as_text, builtin


@pytest.fixture(scope="session")
def own_broker():
    """One that a test may kill, as long as it starts it again."""
    with RocketMQ() as service:
        yield service


@pytest.fixture(scope="session")
def broker(request):
    return RocketMQ.existing() or request.getfixturevalue("own_broker")


@pytest.fixture(scope="session")
def tools():
    with contextlib.ExitStack() as stack:
        known = {}
        yield lambda at: known.get(at) or known.setdefault(at, stack.enter_context(tool_for(at)))


@pytest.fixture
def tool(broker, tools):
    return tools(broker.address)


@pytest.fixture
def group():
    return f"group-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def connection(broker):
    return {"nameserver.address": broker.address, "jvm.options": " ".join(QUICK_START)}


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def source(connection, group, stack, tmp_path):
    """Starts a member of the test's group, at the oldest message unless told otherwise."""

    def start(topic, more=(), position=None, member="a", packed=True):
        settings = connection | {
            "consumer.topic": topic,
            "consumer.group": group,
            "consumer.offset.reset.to": "earliest",
            "consumer.offset.persist.interval": 0,
            "stateDir": tmp_path / member,
            **dict(more),
        }
        running = RunningSource(builtin("rocketmq"), as_text(settings), packed, patience=60)
        return stack.enter_context(running).start(position)

    return start


@pytest.fixture
def destination(connection, stack, tmp_path):
    def start(more):
        settings = as_text(connection | {"stateDir": tmp_path / "destination"} | more)
        running = RunningDestination(builtin("rocketmq"), settings, patience=60)
        return stack.enter_context(running).start()

    return start
