"""Drives one plugin process over gRPC, as a host would."""

import contextlib
import itertools
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import ClassVar, Self

from headrace.batch import Batch
from headrace.client import Plugin, PluginError, Role
from headrace.record import Record
from headrace.testing.schemas import MemorySchemas
from headrace.wire import run
from headrace.wire.avro import AvroReader
from headrace.wire.pb.headrace.v1.extensions_pb2 import Announcement
from headrace.wire.specification import EXTENSIONS

PATIENCE_SECONDS = 30.0
"""How long anything that should happen may take."""
_PAUSE = 0.05
"""The share of the patience after which a silent source is taken to have no more."""


def eventually[T](probe: Callable[[], T], timeout: float = PATIENCE_SECONDS) -> T:
    """Polls until the probe returns something true, and returns that."""
    deadline = time.monotonic() + timeout
    while not (result := probe()):
        assert time.monotonic() < deadline, f"still waiting after {timeout:g} s"
        time.sleep(0.01)
    return result


def in_background[T](call: Callable[[], T]) -> Future[T]:
    pool = ThreadPoolExecutor(1)
    future = pool.submit(call)
    pool.shutdown(wait=False)
    return future


class Running:
    """With `packed`, every extension is announced. Without, none is, as under Conduit."""

    role: ClassVar[Role]

    def __init__(
        self,
        command: Sequence[str],
        settings: Mapping[str, str],
        packed: bool = True,
        patience: float = PATIENCE_SECONDS,
    ) -> None:
        self.patience = patience
        self.plugin = Plugin(command, self.role, connector_id=f"test:{self.role}")
        self.form = run.Form(packed)
        self._messages: queue.SimpleQueue[bytes | PluginError] = queue.SimpleQueue()
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.plugin.close)
            self.schemas = MemorySchemas()
            if not self.plugin.specification.extensions:  # those on Go's SDK cannot do without
                self.plugin.serve_schemas(self.schemas)
            announcement = Announcement(extensions=EXTENSIONS) if packed else None  # type: ignore[arg-type]
            self.plugin.configure(settings, announcement)
            on_failure.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.plugin.close()

    def start(self, position: bytes | None = None) -> Self:
        """Calls Open and Run."""
        # Open has no deadline of its own, since a plugin may be waiting for its system.
        opening = in_background(lambda: self.plugin.open(position))
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.plugin.close)
            assert wait([opening], self.patience).done, "the plugin did not answer Open in time"
            opening.result()
            on_failure.pop_all()
        self.stream = self.plugin.run()
        threading.Thread(target=self._pump, daemon=True).start()
        return self

    def kill(self) -> None:
        self.plugin.process.kill()
        self.plugin.process.cause_of_death(self.patience)

    def _pump(self) -> None:
        try:
            while (message := self.stream.receive()) is not None:
                self._messages.put(message)
            self._messages.put(PluginError("the plugin ended the stream"))
        except PluginError as error:
            self._messages.put(error)

    def _next_message(self, timeout: float) -> bytes | None:
        """Raises the stream's error once the messages before it are taken."""
        try:
            message = self._messages.get(timeout=max(0, timeout))
        except queue.Empty:
            return None
        if isinstance(message, PluginError):
            self._messages.put(message)
            raise message
        assert message, "the plugin sent an empty message, on which Conduit panics"
        return message


class RunningSource(Running):
    role = "source"

    def start(self, position: bytes | None = None) -> Self:
        self.state = 0
        """The last SourceState reported."""
        self.last_position = b""
        self._avro = AvroReader(self.schemas)
        self._arrived: deque[Record] = deque()
        self._unacked: deque[tuple[run.Parcel, int]] = deque()
        return super().start(position)

    def read(self, count: int) -> list[Record]:
        """Waits for the next `count` records."""
        while len(self._arrived) < count:
            got = len(self._arrived)
            assert self.receive(self.patience), f"only {got} of {count} records arrived"
        return [self._arrived.popleft() for _ in range(count)]

    def read_for(self, seconds: float) -> list[Record]:
        """The records that are there after this long."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.receive(left)
        return self.read(len(self._arrived))

    def has_record(self) -> bool:
        """Waits for a record, without taking it."""
        while not self._arrived and self.receive(self.patience):
            pass
        return bool(self._arrived)

    def read_until_quiet(self, limit: int) -> list[Record]:
        """Waits for the first record, and takes more until they pause."""
        if self.has_record():
            while len(self._arrived) < limit and self.receive(self.patience * _PAUSE):
                pass
        return self.read(min(limit, len(self._arrived)))

    def receive(self, timeout: float) -> bool:
        """Takes in one message, if one comes."""
        if (message := self._next_message(timeout)) is None:
            return False
        parcel = run.Parcel(message)
        self.state = parcel.state or self.state
        self.last_position = parcel.last_position or self.last_position
        self._unacked.extend((parcel, index) for index in range(parcel.count))
        if parcel.count and not parcel.is_checkpoint:
            records, undecodable = self._avro.decode(parcel.open())
            assert not undecodable, f"in a record, {next(iter(undecodable.values()))}"
            self._arrived.extend(records)
        elif (
            parcel.is_checkpoint and len(self._unacked) == 1
        ):  # as a host does, with none before it
            self.ack_through(parcel.last_position)
        return True

    def ack_through(self, position: bytes) -> None:
        """Acks everything up to this position."""
        spans = []
        while self._unacked:
            parcel, index = self._unacked.popleft()
            spans.append((parcel, index, index + 1))
            if parcel.position(index) == position:
                break
        if spans:
            self.stream.send(self.form.source_acks(spans))

    def stop(self, ack: bool = True) -> bytes:
        """Stops cleanly, acking all that comes unless told not to. Returns the last position."""
        stopping = in_background(lambda: self.plugin.stop_source(self.patience))
        while not stopping.done():
            self.receive(0.005)
            if ack:
                self.ack_through(self.last_position)
        position = stopping.result()
        while self.last_position != position:
            assert self.receive(self.patience), "Stop named a position that was not the last sent"
        self.stream.finish()
        with contextlib.suppress(PluginError):  # gives it a moment to take in the last acks
            self.read_for(1)
        self.stream.cancel()
        self.plugin.teardown(self.patience)
        return position


class RunningDestination(Running):
    role = "destination"

    def start(self, position: bytes | None = None) -> Self:
        self.last_position = b""
        self._numbers = itertools.count(1)
        self._unanswered: deque[bytes] = deque()
        self._answers: deque[str] = deque()
        return super().start()

    def send(self, records: Sequence[Record]) -> None:
        """Sends the records as one message, with positions of the harness's own."""
        positions = [b"%d" % next(self._numbers) for _ in range(len(records))]
        self._unanswered += positions
        self.last_position = positions[-1]
        self.stream.send(self.form.records(replace(Batch.of(records), positions=positions)))

    def answers(self, count: int) -> list[str]:
        """Waits for the next answers: empty for a written record, a reason for a rejected one."""
        while len(self._answers) < count:
            message = self._next_message(self.patience)
            assert message, f"only {len(self._answers)} of {count} records were answered"
            acks = run.read_destination_acks(message)
            assert acks.size <= len(self._unanswered), "more acks came than records were sent"
            expected = [self._unanswered.popleft() for _ in range(acks.size)]
            for acked, due in zip(acks.positions or expected, expected, strict=True):
                assert acked == due, f"acks came out of order: {acked!r} where {due!r} was due"
            self._answers += (acks.rejections.get(index, "") for index in range(acks.size))
        return [self._answers.popleft() for _ in range(count)]

    def write(self, records: Sequence[Record]) -> list[str]:
        self.send(records)
        return self.answers(len(records))

    def stop(self) -> list[str]:
        """Stops cleanly. Returns the answers that were still due."""
        self.plugin.stop_destination(self.last_position, self.patience)
        answers = self.answers(len(self._answers) + len(self._unanswered))
        self.stream.cancel()
        self.plugin.teardown(self.patience)
        return answers
