"""The figures of a pipeline that only metrics need. Each costs work for a batch, not a record."""

import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from headrace.record import CREATED_AT
from headrace_host.engine.ledger import Span

LATENCY_BOUNDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class LastAck(NamedTuple):
    span: Span
    nanoseconds: int

    @property
    def age(self) -> float:
        return (time.time_ns() - self.nanoseconds) / 1e9

    @property
    def lag(self) -> float | None:
        """How old the record was then. Its message is opened only now."""
        record = self.span.entry.parcel.open()[self.span.stop - 1]
        created = record.metadata.get(CREATED_AT, "")
        is_a_time = created.isascii() and created.isdecimal() and len(created) < 30
        return max(0, self.nanoseconds - int(created)) / 1e9 if is_a_time else None


class Gauges:
    """One thread writes them. Others read copies."""

    def __init__(self) -> None:
        self.records: Counter[str] = Counter()
        self.bytes: Counter[str] = Counter()
        self.last_acks: dict[str, LastAck] = {}
        self.latencies = [0] * (len(LATENCY_BOUNDS) + 1)
        self.latency_sum = 0.0

    def settled(self, spans: Sequence[Span]) -> None:
        now, nanoseconds = time.monotonic(), time.time_ns()
        for span in spans:
            entry, count = span.entry, span.stop - span.start
            if not entry.parcel.is_checkpoint:
                source, seconds = entry.source.id, now - entry.parcel.arrived
                self.records[source] += count
                self.bytes[source] += len(entry.parcel.message) * (span.stop == entry.parcel.count)
                self.last_acks[source] = LastAck(span, nanoseconds)
                self.latencies[bisect_left(LATENCY_BOUNDS, seconds)] += count
                self.latency_sum += seconds * count
