"""Write times, which decide what the last change to a row is, and times to live."""

import time
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from datetime import timedelta
from itertools import accumulate

from headrace.config.durations import parse_duration
from headrace.values import convert

_LONGEST_TTL = 20 * 365 * 86400
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_REMEMBERED_KEYS = 100_000


def write_times(read_at: Sequence[str | None], previous: int) -> list[int]:
    """For each record, the later of its read time and the time before plus one, in microseconds.

    Rising times keep the order of requests that run side by side. Read times, unlike the clock,
    make a host that was frozen lose to the one that took over from it.
    """
    now = time.time_ns()
    known = {
        text: (int(text) if text and text.isdecimal() else now) // 1000 for text in set(read_at)
    }
    times = accumulate(map(known.__getitem__, read_at), _later, initial=previous)
    return list(times)[1:]


def _later(previous: int, read: int) -> int:
    return read if read > previous else previous + 1


def parse_ttl(text: str) -> int:
    try:
        seconds = int(text) if text.isdecimal() else parse_duration(text).total_seconds()
    except ValueError:
        seconds = -1
    if not 0 <= seconds <= _LONGEST_TTL or seconds % 1:
        raise ValueError("must be whole seconds, or a duration such as 24h, of at most 20 years")
    return int(seconds)


def parse_write_time(text: str, unit: str | None) -> int:
    if not text.isdecimal():
        span = convert.to_instant(text, rounding=True) - convert.EPOCH
        return span // timedelta(microseconds=1)
    if unit is None:
        raise ValueError('is a number, so "writeTimeUnit" must say of what')
    return convert.to_int(int(text) * _NANOSECONDS[unit] // 1000, 64)


class TieBreaker:
    """Cassandra lets a delete win a tie, so changes to a row that share a time are nudged apart."""

    def __init__(self) -> None:
        self._latest: OrderedDict[Hashable, tuple[int, int]] = OrderedDict()

    def nudge(self, rows: Sequence[Hashable], given: int) -> int:
        """The time for one change, which touches two rows if it changes a key."""
        used = given
        for row in rows:
            last_given, last_used = self._latest.pop(row, (None, 0))
            if last_given == given:
                used = max(used, last_used + 1)
        for row in rows:
            self._latest[row] = given, used
        while len(self._latest) > _REMEMBERED_KEYS:
            self._latest.popitem(last=False)
        return used
