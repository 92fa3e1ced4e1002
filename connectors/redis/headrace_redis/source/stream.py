"""A stream without a group.

A token is an entry's id and how many entries the stream had been given by then. The count tells
entries that were trimmed after they were read from those that were trimmed before.
"""

import logging
import re
from collections.abc import Iterator
from typing import ClassVar

from headrace.cdc import Event, HistoryGone, Quiet, Start, Terminate
from headrace_redis.source.entries import NO_ID, Extent, entries_in, rank, records_of
from headrace_redis.source.reader import Reader

log = logging.getLogger("headrace")

_EARLIEST_CLOCK_ID = 10**12


class StreamReader(Reader):
    usual_start: ClassVar[Start] = "OLDEST"
    _seeks_oldest = False
    """Until the first read of a start at the oldest entry, which a trim may take meanwhile."""

    def begin(self, start: Start) -> bytes:
        extent = self.extent()
        self._seeks_oldest = start == "OLDEST" and bool(extent.first_id)
        if start == "NEWEST":
            return _token(extent.last_id, extent.added)
        return _token(NO_ID, extent.removed)

    def adopt(self, position: bytes) -> bytes | None:
        if self.config.group or not re.fullmatch(rb"[0-9]{1,19}-[0-9]{1,19}", position):
            return None
        return _token(position.decode(), self.extent().added)

    def stream(self, token: bytes) -> Iterator[Event]:
        key = self.config.key
        entry_id, _, count = token.decode().partition("/")
        passed = int(count)
        while True:
            read = "XREAD", "COUNT", self.source.limit, "STREAMS", key, entry_id
            reply, info = self.link.read_together([read, ("XINFO", "STREAM", key)])
            entries, extent = entries_in(reply), Extent.of(info)
            if self._seeks_oldest:
                self._seeks_oldest, passed = False, extent.removed
            is_shorter = rank(extent.last_id) < rank(entry_id)
            # A stream that never lost an entry would still have the last one that was read.
            is_another = passed and not extent.removed and extent.begins_after(entry_id)
            if is_another or (
                is_shorter and not self._are_from_the_clock(extent.last_id, entry_id)
            ):
                entry_id, passed = NO_ID, 0
                yield Terminate(
                    _token(entry_id, passed), f'the stream "{key}" was deleted or replaced'
                )
            elif is_shorter:
                log.warning('the server has lost the newest entries of the stream "%s"', key)
                entry_id, passed = extent.last_id, extent.added
            elif missed := extent.missed(entry_id, passed):
                raise self.gap(missed)
            elif entries:
                entry_id = entries[-1][0]
                # Deletes and failovers upset the count. At the end of the stream it is known.
                total = extent.added if entry_id == extent.last_id else passed + len(entries)
                numbered = enumerate(entries, total - len(entries) + 1)
                tokens = [f"{entry[0]}/{number}".encode() for number, entry in numbered]
                passed = total
                yield records_of(key, entries, tokens)
            elif not self.wait_for_entry(entry_id):
                entry_id, passed = extent.last_id, extent.added
                yield Quiet(_token(entry_id, passed))

    def extent(self) -> Extent:
        return Extent.of(self.link.run([("XINFO", "STREAM", self.config.key)])[0])

    def wait_for_entry(self, after: str) -> bool:
        """Takes nothing, since a read that blocks cannot be in a transaction with its checks."""
        block = "BLOCK", max(1, int(self.source.timeout * 1000))
        return bool(self.link.call("XREAD", "COUNT", 1, *block, "STREAMS", self.config.key, after))

    def gap(self, missed: int) -> HistoryGone:
        return HistoryGone(f'the stream "{self.config.key}" lost {missed:,} of its entries unread')

    def _are_from_the_clock(self, *ids: str) -> bool:
        """If so, whatever is added from now on has a higher id."""
        now = int(self.link.call("TIME")[0]) + 1
        return all(_EARLIEST_CLOCK_ID < rank(entry_id)[0] <= now * 1000 for entry_id in ids)


def _token(entry_id: str, passed: int) -> bytes:
    return f"{entry_id}/{passed}".encode()
