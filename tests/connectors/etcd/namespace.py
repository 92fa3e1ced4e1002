"""A prefix that one test has to itself, and the plugins that work on it."""

import contextlib
import uuid

from headrace.testing import RunningDestination, RunningSource
from tests.services.etcd import PASSWORD, USER
from tests.support.plugins import as_text, builtin


class Namespace(contextlib.ExitStack):
    def __init__(self, etcd, folder):
        super().__init__()
        self.etcd, self.folder = etcd, folder
        self.prefix = f"/{uuid.uuid4().hex[:8]}/".encode()

    def settings(self, **more):
        where = {"url": self.etcd.address, "namespace": self.prefix.decode()}
        login = {"user": USER, "password": PASSWORD}
        return as_text({**where, **login, "stateDir": self.folder / "state", **more})

    def write(self, changes):
        self.etcd.write((self.prefix + key, value) for key, value in changes.items())

    def read(self):
        return self.etcd.read(self.prefix)

    def source(self, position=None, **settings):
        running = RunningSource(builtin("etcd"), self.settings(**settings))
        return self.enter_context(running).start(position)

    def destination(self, **settings):
        running = RunningDestination(builtin("etcd"), self.settings(**settings))
        return self.enter_context(running).start()


def numbered(count, value=b"v"):
    return {b"%05d" % number: value for number in range(count)}


def changes(records):
    return [(str(r.operation), r.key, r.before, r.after) for r in records]
