"""What a stream of changes can yield or raise."""

from typing import Literal, NamedTuple

from headrace.batch import Batch
from headrace.errors import Fatal, Retry

type Start = Literal["OLDEST", "NEWEST"]


class Quiet(NamedTuple):
    """There is nothing to deliver just now."""

    token: bytes | None = None
    """If known: a stream from this token would miss nothing that is yet to be delivered."""


class Progress(NamedTuple):
    """The stream has passed over what makes no record, and goes on without a pause."""

    token: bytes
    """A stream from this token would miss nothing that is yet to be delivered."""


class Terminate(NamedTuple):
    """A collection was dropped, renamed or truncated."""

    token: bytes
    what: str
    """As in `the table "orders" was truncated`."""

    def error(self) -> Fatal:
        advice = 'see to the destination, and then set "ignoreTerminate" to go on'
        return Fatal(f"{self.what}; {advice}")


type Event = Batch | Quiet | Progress | Terminate
"""In a batch, each record's position is its token."""


class Reconnect(Retry):
    """Nothing has failed, but `connect` must run again, as when there is a new collection."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason}, so the source reconnects", after=0)


class HistoryGone(Exception):
    """The system no longer has the changes that follow the token. The message says why."""
