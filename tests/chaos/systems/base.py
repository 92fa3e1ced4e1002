"""What a campaign needs to know about one end of its pipeline."""

from abc import ABC, abstractmethod

from headrace.record import Operation
from headrace.values import as_fields
from tests.chaos.checker import Change, Promise


class End(ABC):
    """It starts a server of its own, with `site.enter_context`."""

    server = None
    """The `Service` to kill and to freeze."""
    promise = Promise.EVERY_CHANGE
    has_deletes = False
    start_seconds = 1
    """How long after the host is ready a source is sure to be streaming."""
    settle_seconds = 60
    """How long it may stand still at the end before what is missing counts as lost."""
    spared = ()
    """The names of the faults that do not apply."""
    batch = 60
    """The most changes at once, about every 20 ms. Fewer will do for a slow system."""

    @abstractmethod
    def __init__(self, site): ...

    @abstractmethod
    def connector(self):
        """Its part of the pipeline file. It reaches its server through `site.proxy`."""


class Origin(End):
    @abstractmethod
    def put(self, changes):
        """Makes them in order, past the proxy. After an error, it gets the same ones again."""

    def change_of(self, record):
        return change_of(record)

    def wanted(self, sent, arrived):
        return sent


class Target(End):
    @abstractmethod
    def changes(self):
        """What it holds; in the order written, if it appends."""


def change_of(record):
    if record.operation == Operation.DELETE:
        return Change(int(as_fields(record.key)["id"]), None)
    return change_in(as_fields(record.after))


def change_in(row):
    return Change(int(row["id"]), row["value"])
