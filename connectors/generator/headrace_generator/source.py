"""Hands out generated records at the pace that the settings ask for."""

import math
import time

from headrace import Batch, EndOfSource, Fatal, Source
from headrace.rate import TokenBucket
from headrace_generator.config import GeneratorConfig
from headrace_generator.records import BLOCK, POSITION_PREFIX, Maker, stamped


class GeneratorSource(Source[GeneratorConfig]):
    def open(self, position: bytes | None) -> None:
        # Conduit's own generator stores a bare number.
        number = (position or b"0").removeprefix(POSITION_PREFIX)
        if not number.isdigit():
            raise Fatal("the stored position is not a generator's; give the connector a new id")
        self._sent = int(number)
        self._maker = Maker(self.config)
        self._index, self._block = -1, Batch.of([])
        self._started = time.monotonic()
        rate = self.config.records_per_second
        # A small burst keeps the pace even, yet makes up for the time between reads.
        self._bucket = TokenBucket(rate, math.ceil(rate / 20)) if rate else None
        self._due = self._started
        self._reserved = 0

    def read(self, limit: int, timeout: float) -> Batch:
        left = self.config.record_count - self._sent if self.config.record_count else limit
        if left <= 0:
            raise EndOfSource
        index, start = divmod(self._sent, BLOCK)
        if index != self._index:
            self._block, self._index = self._maker.block(index), index
        count = self._allowance(min(limit, left, BLOCK - start), timeout)
        self._sent += count
        return stamped(self._block[start : start + count])

    def _allowance(self, wanted: int, timeout: float) -> int:
        """Waits up to `timeout` for records to be due. Returns how many are."""
        if not self._bucket:
            return wanted if _sleep_until(self._next_burst(), timeout) else 0
        if not self._reserved:
            self._reserved = min(wanted, self._bucket.burst)
            self._due = time.monotonic() + self._bucket.reserve(self._reserved)
        if not _sleep_until(max(self._due, self._next_burst()), timeout):
            return 0
        count = min(wanted, self._reserved)
        self._reserved -= count
        return count

    def _next_burst(self) -> float:
        """Now, unless the source is pausing between bursts."""
        now = time.monotonic()
        if not self.config.sleep_time:
            return now
        burst = self.config.burst_time.total_seconds()
        cycle = burst + self.config.sleep_time.total_seconds()
        into = (now - self._started) % cycle
        return now if into < burst else now + cycle - into


def _sleep_until(moment: float, timeout: float) -> bool:
    """Returns whether the moment came within the timeout."""
    wait = moment - time.monotonic()
    if wait > 0:
        time.sleep(min(wait, timeout))
    return wait <= timeout
