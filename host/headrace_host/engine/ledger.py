"""The account of records in flight: who has answered for what, and what may be acked."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace.client import PluginError
from headrace.columns import select
from headrace.wire.run import Acks, Parcel
from headrace_host.pipelines import ConnectorSpec
from headrace_host.processors import Step

BUDGET_BYTES = 2**22
"""How much of one source's data may be in flight."""
# What the host spends on a message beyond its bytes, so that tiny ones are bounded too.
_OVERHEAD = 1000


class Rejection(NamedTuple):
    by: ConnectorSpec | Step
    reason: str


class Delivery(NamedTuple):
    """What one destination gets of a parcel."""

    messages: Sequence[bytes]
    indexes: Sequence[int]
    """Where the records of the messages are in the parcel."""
    last_position: bytes


class Dispatch(NamedTuple):
    """What becomes of a parcel. A record that is neither delivered nor rejected is filtered."""

    deliveries: Mapping[ConnectorSpec, Delivery]
    rejections: dict[int, Rejection]


@dataclass(eq=False)
class Entry:
    source: ConnectorSpec
    parcel: Parcel
    sent: dict[ConnectorSpec, Sequence[int]]
    """The indexes that each destination was sent, if any."""
    answered: dict[ConnectorSpec, int]
    """How many of those it has answered."""
    rejections: dict[int, Rejection]
    unfiltered: Sequence[int]
    size: int
    settled: int = 0

    @property
    def first_unanswered(self) -> int:
        first = self.parcel.count
        for destination, indexes in self.sent.items():
            if (answered := self.answered[destination]) < len(indexes):
                first = min(first, indexes[answered])
        return first


class Span(NamedTuple):
    """Consecutive records of one entry, for which no destination still owes an answer."""

    entry: Entry
    start: int
    stop: int

    @property
    def unfiltered(self) -> int:
        indexes = self.entry.unfiltered
        return bisect_left(indexes, self.stop) - bisect_left(indexes, self.start)


@dataclass
class _Account:
    entries: deque[Entry] = field(default_factory=deque)
    size: int = 0


class Ledger:
    """Matches acks to records by their order. Its users share one lock."""

    def __init__(self, sources: Iterable[ConnectorSpec], destinations: Iterable[ConnectorSpec]):
        self._accounts = {source: _Account() for source in sources}
        self._awaited: dict[ConnectorSpec, deque[Entry]] = {d: deque() for d in destinations}

    @property
    def is_empty(self) -> bool:
        return not any(account.entries for account in self._accounts.values())

    def has_room(self, source: ConnectorSpec) -> bool:
        return self._accounts[source].size < BUDGET_BYTES

    def add(self, source: ConnectorSpec, parcel: Parcel, dispatch: Dispatch) -> Entry:
        """The destinations must get their deliveries in the order of these calls."""
        sent, size, is_whole = {}, len(parcel.message) + _OVERHEAD, False
        for destination, (messages, indexes, _) in dispatch.deliveries.items():
            if indexes:
                sent[destination] = indexes
                is_whole |= len(indexes) == parcel.count
                size += 0 if messages[0] is parcel.message else sum(map(len, messages))
        unfiltered = (
            range(parcel.count)
            if is_whole
            else sorted(set(dispatch.rejections).union(*sent.values()))
        )
        answered = dict.fromkeys(sent, 0)
        entry = Entry(source, parcel, sent, answered, dispatch.rejections, unfiltered, size)
        self._accounts[source].entries.append(entry)
        self._accounts[source].size += size
        for destination in sent:
            self._awaited[destination].append(entry)
        return entry

    def answer(self, destination: ConnectorSpec, acks: Acks) -> None:
        awaited = self._awaited[destination]
        rejections = deque(sorted(acks.rejections.items()))
        done = 0
        while done < acks.size:
            if not awaited:
                raise PluginError("the plugin acked more records than it was sent")
            entry = awaited[0]
            start = entry.answered[destination]
            indexes = entry.sent[destination][start : start + acks.size - done]
            count = len(indexes)
            if acks.positions is not None and (
                acks.positions[done : done + count] != select(entry.parcel.positions, indexes)
            ):
                raise PluginError("the plugin acked records out of order")
            while rejections and rejections[0][0] < done + count:
                index, reason = rejections.popleft()
                entry.rejections.setdefault(indexes[index - done], Rejection(destination, reason))
            entry.answered[destination] += count
            done += count
            if start + count == len(entry.sent[destination]):
                awaited.popleft()

    def take_answered(self) -> list[Span]:
        """What has become ready to ack, in each source's order."""
        spans = []
        for account in self._accounts.values():
            while account.entries:
                entry = account.entries[0]
                stop = entry.first_unanswered
                if stop > entry.settled:
                    spans.append(Span(entry, entry.settled, stop))
                    entry.settled = stop
                if stop < entry.parcel.count:
                    break
                account.entries.popleft()
        return spans

    def release(self, spans: Iterable[Span]) -> None:
        """Gives the budget back for the messages that these spans finish."""
        for entry, _, stop in spans:
            if stop == entry.parcel.count:
                self._accounts[entry.source].size -= entry.size
