"""A stream through a consumer group. The server keeps the place, and a token numbers a batch."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from headrace.cdc import ChangeSource, Event, HistoryGone, Quiet, Start
from headrace_redis.config import MILLISECOND, RedisSourceConfig
from headrace_redis.link import Command, Refusal, as_map, checked, to_bytes
from headrace_redis.source import trims
from headrace_redis.source.entries import NO_ID, Entry, Extent, entries_in, rank, records_of
from headrace_redis.source.reader import batch_tokens
from headrace_redis.source.stream import StreamReader

_CLAIM_SECONDS = 1.0


class _Progress(NamedTuple):
    extent: Extent
    delivered_id: str
    passed: int | None
    """How many entries the group has passed, if the server knows."""

    @property
    def missed(self) -> int:
        return 0 if self.passed is None else self.extent.missed(self.delivered_id, self.passed)


class GroupReader(StreamReader):
    def __init__(self, source: ChangeSource[RedisSourceConfig]) -> None:
        super().__init__(source)
        self._where = key, _ = self.config.key, self.config.group
        self._inquiry: list[Command] = [("XINFO", "STREAM", key), ("XINFO", "GROUPS", key)]
        self._unacked: deque[tuple[int, list[str]]] = deque()
        """The ids of each batch, by its number."""
        self._number = 0
        self._has_met_gap = False

    @property
    def _consumer(self) -> str:
        return self.config.consumer or self.source.context.connector_id

    def begin(self, start: Start) -> bytes:
        """A group that exists keeps its place, unless that is in a gap."""
        progress = self._progress_in(self.link.read_together(self._inquiry))
        extent = progress.extent if progress else self.extent()
        place = (extent.last_id, extent.added) if start == "NEWEST" else (NO_ID, extent.removed)
        at = *self._where, place[0], "ENTRIESREAD", place[1]
        moves = not progress or bool(self._has_met_gap and progress.missed)
        self._seeks_oldest = moves and start == "OLDEST" and bool(extent.first_id)
        if not progress:
            (reply,) = self.link.run([("XGROUP", "CREATE", *at, "MKSTREAM")])
            if isinstance(reply, Refusal) and reply.code != "BUSYGROUP":
                raise reply.error()
        elif moves:
            self.link.call("XGROUP", "SETID", *at)
        self._has_met_gap = False
        return b"%d" % self._number

    def stream(self, token: bytes) -> Iterator[Event]:
        self.confirm(token)
        self._unacked.clear()
        self._number = int(token) + 1
        for entries in self._entries():
            if not entries:
                yield Quiet()
                continue
            number, self._number = self._number, self._number + 1
            self._unacked.append((number, [entry[0] for entry in entries]))
            tokens = batch_tokens(len(entries), b"%d" % number, b"%d" % self._number)
            yield records_of(self.config.key, entries, tokens)

    def confirm(self, token: bytes) -> None:
        done = list(takewhile(lambda batch: batch[0] < int(token), self._unacked))
        checked(self.link.run([("XACK", *self._where, *ids) for _, ids in done]))
        for _ in done:
            self._unacked.popleft()

    def _entries(self) -> Iterator[Sequence[Entry]]:
        self._checked_progress(self.link.read_together(self._inquiry))
        after = NO_ID
        while pending := entries_in(self.link.call(*self._read(after))):
            after = pending[-1][0]
            yield pending
        claim_at = 0.0
        while True:
            progress = self._checked_progress(self.link.read_together(self._inquiry))
            extent = progress.extent
            if time.monotonic() >= claim_at:
                yield from self._claim()
                claim_at = time.monotonic() + _CLAIM_SECONDS
            elif new := self._read_new(progress):
                yield new
            else:
                if progress.delivered_id == extent.last_id and progress.passed != extent.added:
                    # Redis 7.0 leaves the count out of its log and of what replicas get.
                    count = "ENTRIESREAD", extent.added
                    self.link.call("XGROUP", "SETID", *self._where, extent.last_id, *count)
                if not self.wait_for_entry(max(extent.last_id, progress.delivered_id, key=rank)):
                    yield ()

    def _read(self, after: str) -> Command:
        member = "GROUP", self.config.group, self._consumer
        return "XREADGROUP", *member, "COUNT", self.source.limit, "STREAMS", self.config.key, after

    def _read_new(self, progress: _Progress) -> list[Entry]:
        """A read would move the group past a gap that has opened since the check, and hide it."""
        if rank(progress.delivered_id) >= rank(progress.extent.last_id):
            return []
        command, is_undone = self._read(">"), False
        if progress.passed is not None and not self._seeks_oldest:
            harmless = max(progress.passed, progress.extent.removed), progress.delivered_id
            commands = trims.guarded(command, *self._where, *harmless)
            is_undone, reply, _ = self.link.read_together(commands)
        else:
            (reply,) = self.link.run([command])
        if isinstance(reply, Refusal):  # perhaps since the group is gone
            self._checked_progress(self.link.read_together(self._inquiry))
        self._seeks_oldest = False
        return [] if is_undone == 1 else entries_in(reply)

    def _claim(self) -> Iterator[Sequence[Entry]]:
        """XAUTOCLAIM would forget a trimmed entry before the pipeline has heard of it."""
        idle = self.config.claim_after // MILLISECOND
        for name, _ in self.link.call("XPENDING", *self._where)[3] or ():
            after = "-"
            while name != self._consumer:
                span = "IDLE", idle, after, "+", self.source.limit, to_bytes(name)
                if not (ids := [row[0] for row in self.link.call("XPENDING", *self._where, *span)]):
                    break
                after = f"({ids[-1]}"
                if entries := self._take_over(ids, idle):
                    yield entries

    def _take_over(self, ids: list[str], idle: int) -> list[Entry]:
        contents = self._look_up(ids)
        if present := [entry_id for entry_id in ids if contents[entry_id]]:
            claim: Command = "XCLAIM", *self._where, self._consumer, idle, *present, "JUSTID"
            # What it does not get, another consumer has claimed, unless it was trimmed just now.
            others = self._look_up(list(set(present).difference(self.link.call(*claim))))
            ids = [entry_id for entry_id in ids if not others.get(entry_id)]
        if len(present) < len(contents):  # these stay with their consumer until they are acked
            reported = {entry_id for _, batch in self._unacked for entry_id in batch}
            ids = [entry_id for entry_id in ids if entry_id not in reported]
        return [(entry_id, contents[entry_id]) for entry_id in ids]

    def _look_up(self, ids: list[str]) -> dict[str, list[str] | None]:
        found = checked(self.link.run([("XRANGE", self.config.key, one, one) for one in ids]))
        return {one: rows[0][1] if rows else None for one, rows in zip(ids, found, strict=True)}

    def _progress_in(self, replies: list[Any]) -> _Progress | None:
        extent = Extent.of(replies[0])
        for group in () if isinstance(replies[1], Refusal) else map(as_map, replies[1]):
            if group["name"] == self.config.group:
                return _Progress(extent, group["last-delivered-id"], group["entries-read"])
        return None

    def _checked_progress(self, replies: list[Any]) -> _Progress:
        if not (progress := self._progress_in(replies)):
            raise HistoryGone('the stream "{}" no longer has the group "{}"'.format(*self._where))
        if progress.missed and not self._seeks_oldest:
            self._has_met_gap = True
            raise self.gap(progress.missed)
        return progress
