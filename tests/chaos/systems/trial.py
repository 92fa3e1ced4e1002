"""The two connectors that have no system behind them."""

import re

from headrace.formats import opencdc
from headrace.values import as_fields
from tests.chaos.checker import Change
from tests.chaos.systems.base import Origin, Target, change_of
from tests.support.host import destination, source

_KEYS = 10


class Generator(Origin):
    def __init__(self, site):
        pass

    def connector(self):
        return source("generator", ms=5)

    def put(self, changes):
        """It makes up its own."""

    def change_of(self, record):
        return _numbered(as_fields(record.after)["id"])

    def wanted(self, sent, arrived):
        last = max((int(change.value) for change in arrived), default=0)
        return list(map(_numbered, range(1, last + 1)))


class Log(Target):
    has_deletes = True
    spared = ("kill_host",)  # what is still in the pipe dies with it, as the connector's page says

    def __init__(self, site):
        self._folder = site.folder

    def connector(self):
        return destination("log")

    def changes(self):
        logs = sorted(self._folder.glob("host-*.log"), key=lambda path: int(path.stem[5:]))
        entries = re.findall(r" record=(.*)\n", "".join(path.read_text() for path in logs))
        return [change_of(opencdc.decode(entry.encode())) for entry in entries]


def _numbered(number):
    return Change(number % _KEYS, str(number))


CAMPAIGNS = {"from-generator": Generator, "to-log": Log}
