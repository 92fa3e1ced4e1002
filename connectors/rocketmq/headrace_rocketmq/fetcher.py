"""Keeps pulls in flight on every queue, and gathers their replies."""

import contextlib
import logging
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from jpype import JInt, JLong

from headrace import Retry
from headrace.jvm.machine import explain, java
from headrace_rocketmq.client import Client, refusal, rocketmq
from headrace_rocketmq.config import RocketSourceConfig
from headrace_rocketmq.group import Group
from headrace_rocketmq.ledger import Ledger
from headrace_rocketmq.position import Queue
from headrace_rocketmq.stored import MOST_BYTES, Run

log = logging.getLogger(__name__)

_PULL = 11
_FOUND, _NOTHING_NEW, _NOTHING_MATCHED, _MOVED = 0, 19, 20, 21
_MAY_WAIT_AND_HAS_FILTER = 0b110
_WAIT_MS, _TIMEOUT_MS = 15_000, 30_000
_MOST_PULLS = 64
_INFLATERS = {
    "ZLIB": "java.util.zip.InflaterInputStream",
    "LZ4": "net.jpountz.lz4.LZ4FrameInputStream",
    "ZSTD": "com.github.luben.zstd.ZstdInputStream",
}


@dataclass
class _Stream:
    """The pulls on one queue."""

    address: str
    header: Any
    """A Java map with all but the offset."""
    next: int
    pulls: deque[tuple[int, Any]] = field(default_factory=deque)
    """Each offset, with the future of its reply."""
    stride: int = 0
    """How far the last reply went."""


class Fetcher:
    """Its methods raise Java's exceptions. `on_gap` raises, unless a gap may be skipped."""

    def __init__(
        self,
        client: Client,
        group: Group,
        ledger: Ledger,
        config: RocketSourceConfig,
        on_gap: Callable[[str], None],
    ) -> None:
        self._client, self._group, self._ledger, self._config = client, group, ledger, config
        self._on_gap = on_gap
        self._streams: dict[Queue, _Stream] = {}
        """The one that has waited longest for its turn is first."""

    def follow(self, queues: Collection[Queue]) -> None:
        """From now on pulls these, each from where the ledger says."""
        addresses, handed = self._group.addresses, self._ledger.handed
        self._streams = {
            queue: stream
            for queue, stream in self._streams.items()
            if queue in queues
            and (stream.address, stream.next) == (addresses[queue.broker], handed[queue])
        }
        for queue in sorted(set(queues) - self._streams.keys()):
            stream = _Stream(addresses[queue.broker], self._header(queue), handed[queue])
            self._pull(stream, stream.next)
            self._streams[queue] = stream

    def fetch(self, limit: int, timeout: float) -> dict[Queue, Run]:
        """Stops at the reply that reaches the limit."""
        self._wait(timeout)
        runs: dict[Queue, Run] = {}
        room = MOST_BYTES
        for queue, stream in list(self._streams.items()):
            if limit <= 0 or room <= 0:
                break
            run = Run(stream.next)
            while len(run.offsets) < limit and run.size < room and stream.pulls[0][1].isDone():
                runs[queue] = run
                if not self._take_reply(queue, stream, run):
                    break
            limit, room = limit - len(run.offsets), room - run.size
            self._streams[queue] = self._streams.pop(queue)
        return runs

    def _wait(self, timeout: float) -> None:
        firsts = [stream.pulls[0][1] for stream in self._streams.values()]
        if firsts and not any(first.isDone() for first in firsts):
            milliseconds = java("java.util.concurrent.TimeUnit").MILLISECONDS
            with contextlib.suppress(java("java.util.concurrent.TimeoutException")):
                any_reply = java("java.util.concurrent.CompletableFuture").anyOf(firsts)
                any_reply.get(int(timeout * 1000), milliseconds)

    def _take_reply(self, queue: Queue, stream: _Stream, run: Run) -> bool:
        """Returns whether the run can go on."""
        reply = stream.pulls[0][1].join()
        code = int(reply.getCode())
        if code not in (_FOUND, _NOTHING_NEW, _NOTHING_MATCHED, _MOVED):
            raise refusal(code, reply.getRemark())
        header = reply.getExtFields()
        following = int(str(header.get("nextBeginOffset")))
        if code == _FOUND:
            data = bytes(memoryview(reply.getBody()))
            self._add(queue, run, data, following)
            self._pull_on(stream, run.next, int(str(header.get("maxOffset"))), len(data))
            return True
        why = str(reply.getRemark())
        if code == _MOVED or why in ("MESSAGE_WAS_REMOVING", "OFFSET_FOUND_NULL"):
            if run.offsets:  # the messages before it go out first
                return False
            following = self._move(queue, stream.next, following, why)
        run.next = following
        self._pull_on(stream, following, following, 0)
        return code == _NOTHING_MATCHED

    def _add(self, queue: Queue, run: Run, data: bytes, following: int) -> None:
        expected, first = run.next, len(run.offsets)
        try:
            run.add(data, following, self._inflate)
        except ValueError as error:
            raise Retry(f"a reply for the queue {queue} is torn: {error}") from None
        # A broker passes over a deleted file in silence, until it has updated its index.
        if not self._config.tags and run.offsets[first] > expected:
            self._on_gap(_gone(queue, expected, run.offsets[first]))

    def _move(self, queue: Queue, offset: int, following: int, why: str) -> int:
        if why == "OFFSET_RESET":
            log.warning(
                "the queue %s has been reset from offset %d to %d", queue, offset, following
            )
        elif following > offset:
            self._on_gap(_gone(queue, offset, following))
        elif following < offset:
            self._on_gap(
                f"the queue {queue} ends before offset {offset}, so the broker has lost messages "
                "or the topic has been made anew"
            )
            following = self._group.oldest(queue)
        if following < offset:
            self._ledger.go_back({queue: following})
        return following

    def _pull_on(self, stream: _Stream, following: int, end: int, size: int) -> None:
        """A pull brings few messages. While replies are of one length, it asks for several."""
        pulls, stride = stream.pulls, following - stream.next
        pulls.popleft()
        if not pulls or pulls[0][0] != following:
            pulls.clear()
            self._pull(stream, following)
        if size and stride == stream.stride:
            depth = min(_MOST_PULLS, MOST_BYTES // size) // len(self._streams)
            while len(pulls) < depth and pulls[-1][0] + stride < end:
                self._pull(stream, pulls[-1][0] + stride)
        stream.next, stream.stride = following, stride

    def _pull(self, stream: _Stream, offset: int) -> None:
        request = self._client.request(_PULL)
        request.setExtFields(stream.header.clone())
        request.addExtField("queueOffset", str(offset))
        stream.pulls.append((offset, self._client.send(stream.address, request, _TIMEOUT_MS)))

    def _header(self, queue: Queue) -> Any:
        header = self._group.header(
            "PullMessage",
            queue,
            MaxMsgNums=JInt(self._config.pull_size),
            MaxMsgBytes=JInt(MOST_BYTES),
            SysFlag=JInt(_MAY_WAIT_AND_HAS_FILTER),
            SuspendTimeoutMillis=JLong(_WAIT_MS),
            Subscription=self._config.tag_filter,
            ExpressionType="TAG",
            SubVersion=JLong(0),
            CommitOffset=JLong(0),
        )
        request = self._client.request(_PULL, header)
        request.makeCustomHeaderToNet()
        return request.getExtFields()

    def _inflate(self, body: bytes, flags: int) -> bytes:
        most = self._config.max_record_bytes
        try:
            kind = rocketmq("common.sysflag.MessageSysFlag").getCompressionType(flags)
            source = java("java.io.ByteArrayInputStream")(body)
            with java(_INFLATERS[str(kind)])(source) as stream:
                inflated = stream.readNBytes(most + 1)
        except java("java.lang.Exception") as error:
            raise ValueError(f"cannot be decompressed: {explain(error)}") from None
        if len(inflated) > most:
            raise ValueError('inflates to more than "sdk.record.maxBytes"')
        return bytes(memoryview(inflated))


def _gone(queue: Queue, first: int, following: int) -> str:
    return f"the messages {first} to {following - 1} of the queue {queue} have been deleted"
