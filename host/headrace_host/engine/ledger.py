"""The account of records in flight: who has answered for what, and what may be acked."""

from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from headrace.client import PluginError
from headrace.wire.run import Acks, Parcel
from headrace_host.pipelines import ConnectorSpec

BUDGET_BYTES = 2**22
"""How much of one source's data may be in flight."""
# What the host spends on a message beyond its bytes, so that tiny ones are bounded too.
_OVERHEAD = 1000


class Rejection(NamedTuple):
    by: ConnectorSpec
    reason: str


@dataclass(eq=False)
class Entry:
    source: ConnectorSpec
    parcel: Parcel
    answered: dict[ConnectorSpec, int]
    """How many leading records each destination has answered. Empty if none was sent them."""
    rejections: dict[int, Rejection]
    settled: int = 0


class Span(NamedTuple):
    """Consecutive records of one entry that every destination has answered."""

    entry: Entry
    start: int
    stop: int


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

    def add(self, source: ConnectorSpec, parcel: Parcel, unreadable: Mapping[int, str]) -> bool:
        """Returns whether the parcel is for the destinations, who must get it in this order."""
        forward = not (parcel.is_checkpoint or unreadable)
        entry = Entry(
            source,
            parcel,
            dict.fromkeys(self._awaited if forward else (), 0),
            {index: Rejection(source, reason) for index, reason in unreadable.items()},
        )
        self._accounts[source].entries.append(entry)
        self._accounts[source].size += len(parcel.message) + _OVERHEAD
        for destination in entry.answered:
            self._awaited[destination].append(entry)
        return forward

    def answer(self, destination: ConnectorSpec, acks: Acks) -> None:
        awaited = self._awaited[destination]
        rejections = deque(sorted(acks.rejections.items()))
        done = 0
        while done < acks.size:
            if not awaited:
                raise PluginError("the plugin acked more records than it was sent")
            entry = awaited[0]
            start = entry.answered[destination]
            count = min(acks.size - done, entry.parcel.count - start)
            if acks.positions is not None and (
                acks.positions[done : done + count] != entry.parcel.positions[start : start + count]
            ):
                raise PluginError("the plugin acked records out of order")
            while rejections and rejections[0][0] < done + count:
                index, reason = rejections.popleft()
                entry.rejections.setdefault(start + index - done, Rejection(destination, reason))
            entry.answered[destination] += count
            done += count
            if start + count == entry.parcel.count:
                awaited.popleft()

    def take_answered(self) -> list[Span]:
        """What has become ready to ack, in each source's order."""
        spans = []
        for account in self._accounts.values():
            while account.entries:
                entry = account.entries[0]
                stop = min(entry.answered.values(), default=entry.parcel.count)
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
                self._accounts[entry.source].size -= len(entry.parcel.message) + _OVERHEAD
