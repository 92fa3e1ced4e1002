"""Takes files from Camel's `file` consumer, whose one thread does nothing but find them."""

import contextlib
import os
import time
from collections import deque
from collections.abc import Sequence
from queue import Empty, Queue
from typing import Any, NamedTuple

import jpype

from headrace.jvm.columns import Column, given, method
from headrace.jvm.machine import java
from headrace.record import Data
from headrace_camel.camel import Camel
from headrace_camel.messages import Messages, Taken
from headrace_camel.route import MOST_HELD, MOST_HELD_BYTES, Route, fail, list_of

_MOST_WAITING = 1000
_GATHER_SECONDS = 0.01
_MOST_GATHERINGS = 10


class _Version(NamedTuple):
    size: int
    nanoseconds: int
    inode: int


class _File(NamedTuple):
    exchange: Any
    callback: Any
    path: str
    size: int
    milliseconds: int
    """The time of its last change, when Camel found it fit to be read."""


class FileIntake:
    """Camel knows a file only by its name, so it would consume one that has been replaced."""

    def __init__(self, camel: Camel, endpoint: Any, messages: Messages) -> None:
        self._messages = messages
        self._gathers = not endpoint.isSynchronous()
        self._arrived: Queue[tuple[Any, Any]] = Queue(_MOST_WAITING)
        self._unread: deque[_File] = deque()
        self._unacked: deque[tuple[_File, _Version]] = deque()
        self._bytes = 0
        message = method("org.apache.camel.Exchange", "getMessage")
        kind = "org.apache.camel.Message"
        header = method(kind, "getHeader", "java.lang.String")
        self._path, self._size, self._time = (
            Column(message, given(header, f"CamelFile{name}"))
            for name in ("AbsolutePath", "Length", "LastModified")
        )
        body = given(method(kind, "getMandatoryBody", "java.lang.Class"), java("byte[]"))
        self._content = Column(message, body)
        self._route = Route(camel, endpoint, self._hold)

    @property
    def is_idle(self) -> bool:
        return self._arrived.empty() and not (self._unread or self._unacked)

    def take(self, limit: int, timeout: float) -> Taken:
        room = min(limit, MOST_HELD - len(self._unacked))
        if room <= 0 or self._bytes >= MOST_HELD_BYTES:
            return Taken()
        if not self._unread:
            self._unread += self._gather(room, timeout)
        files: list[_File] = []
        size = self._bytes
        while self._unread and len(files) < room and size < MOST_HELD_BYTES:
            files.append(self._unread.popleft())
            size += files[-1].size
        return self._read(files) if files else Taken()

    def complete(self, count: int) -> None:
        done = [self._unacked.popleft() for _ in range(count)]
        for file, version in done:
            self._bytes -= file.size
            if _version_at(file.path) not in (version, None):
                fail(file.exchange, _changed(file))
        self._route.finish([file.callback for file, _ in done])

    def _hold(self, exchange: Any, callback: Any) -> bool:
        self._arrived.put((exchange, callback))
        return False

    def _gather(self, room: int, timeout: float) -> list[_File]:
        """Files that a poll has listed already go together, as a batch costs as much as many."""
        try:
            held = [self._arrived.get(timeout=timeout)]
        except Empty:
            return []
        for _ in range(_MOST_GATHERINGS * self._gathers):
            if len(held) >= room or held[-1][0].getProperty("CamelBatchComplete"):
                break
            if self._arrived.qsize() < min(room - len(held), _MOST_WAITING):
                time.sleep(_GATHER_SECONDS)
            held += [self._arrived.get() for _ in range(self._arrived.qsize())]
        exchanges, callbacks = zip(*held, strict=True)
        items = list_of(list(exchanges))
        facts = self._path.texts(items), self._size.numbers(items), self._time.numbers(items)
        return list(map(_File._make, zip(exchanges, callbacks, *facts, strict=True)))

    def _read(self, files: list[_File]) -> Taken:
        exchanges, bodies = [], []
        for file, body in zip(files, self._contents(files), strict=True):
            version = _version_at(file.path)
            if body is not None and version and _is_as_found(file, version):
                self._unacked.append((file, version))
                self._bytes += file.size
                exchanges.append(file.exchange)
                bodies.append(body)
            else:
                if file.exchange.getException() is None:
                    fail(file.exchange, _changed(file))
                self._route.finish([file.callback])
        return Taken(list_of(exchanges), bodies)

    def _contents(self, files: list[_File]) -> Sequence[Data]:
        if all(file.size <= self._messages.most_bytes for file in files):
            with contextlib.suppress(jpype.JException):
                return self._content.blobs(list_of([file.exchange for file in files]))
        return list(map(self._content_of, files))

    def _content_of(self, file: _File) -> Data:
        """None for a file that cannot be read, whose exchange is then failed."""
        try:
            return self._messages.body_of(file.exchange)
        except jpype.JException as error:
            fail(file.exchange, error)
            return None


def _version_at(path: str) -> _Version | None:
    try:
        status = os.stat(path)  # noqa: PTH116, as a Path would triple the cost
    except OSError:
        return None
    return _Version(status.st_size, status.st_mtime_ns, status.st_ino)


def _is_as_found(file: _File, version: _Version) -> bool:
    return (file.size, file.milliseconds) == (version.size, version.nanoseconds // 10**6)


def _changed(file: _File) -> Any:
    return java("java.io.IOException")(f"{file.path} has changed, so it is not consumed yet")
