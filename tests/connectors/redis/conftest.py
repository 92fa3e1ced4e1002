import contextlib
import secrets

import pytest

from headrace.testing import RunningDestination, RunningSource
from tests.services.redis import Redis
from tests.support.plugins import as_text, builtin


class Site(contextlib.ExitStack):
    """A server with no data, and the plugins that a test starts on it."""

    def __init__(self, server, folder):
        super().__init__()
        self.server, self.folder = server, folder
        self.db = self.enter_context(server.connect())
        self.db.flushall()
        self.name = f"test-{secrets.token_hex(4)}"

    def settings(self, mode, **more):
        """`key` and names with two underscores stand for those with a dot."""
        more = {"key": self.name, **more} if mode in ("stream", "pubsub") else more
        named = {"redis.key" if n == "key" else n.replace("__", "."): v for n, v in more.items()}
        usual = {"uri": self.server.address, "mode": mode, "stateDir": self.folder / "state"}
        return as_text(usual | named)

    def source(self, mode, position=None, packed=True, **more):
        settings = self.settings(mode, **{"commitMs": 10, "backoffSteps": "10,100", **more})
        return self.enter_context(RunningSource(builtin("redis"), settings, packed)).start(position)

    def destination(self, mode, **more):
        running = RunningDestination(builtin("redis"), self.settings(mode, **more))
        return self.enter_context(running).start()

    def add(self, numbers, **options):
        """Adds an entry to the stream for each number. Returns their ids."""
        with self.db.pipeline() as pipeline:
            for number in numbers:
                pipeline.xadd(self.name, {"n": number}, **options)
            return pipeline.execute()

    def pending(self, group="g"):
        return self.db.xpending(self.name, group)["pending"]


@pytest.fixture(scope="session")
def own_redis():
    """A server that a test may kill, as long as it starts it again."""
    with Redis() as service:
        yield service


@pytest.fixture
def site(own_redis, tmp_path):
    with Site(own_redis, tmp_path) as site:
        yield site
