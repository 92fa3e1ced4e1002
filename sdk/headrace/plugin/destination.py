"""The destination service: writes whatever has queued up, and answers for every record."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from headrace.batch import Batch
from headrace.component import Lazy
from headrace.destination import Destination
from headrace.errors import Reject, Retry
from headrace.plugin.queues import MessageQueue
from headrace.plugin.session import GATHER_SECONDS, Interrupted, Session
from headrace.plugin.worker import Worker
from headrace.rate import TokenBucket
from headrace.secrets import mask
from headrace.wire import run
from headrace.wire.avro import AvroReader
from headrace.wire.schemas import HostSchemas

_INBOX_BYTES = 2**21
_STOP_SECONDS = 60.0


class DestinationSession(Session[Destination[Any]]):
    def __init__(
        self, component_class: type[Destination[Any]] | Lazy[Destination[Any]], worker: Worker
    ) -> None:
        super().__init__(component_class, worker)
        self._inbox = MessageQueue(_INBOX_BYTES)
        self._last_answered = b""
        self._records_come_singly = False

    def configure(self, request: Any) -> None:
        super().configure(request)
        config = self._component.config
        parts = config.extract_key_schema, config.extract_payload_schema
        self._avro = AvroReader(HostSchemas(), *parts)

    def stop(self, request: Any) -> None:
        def drained() -> bool:
            return request.last_position in (b"", self._last_answered)

        with self._changed:
            self._stopping = True
            self._changed.notify_all()
            # Stop can overtake the records that it names.
            self._changed.wait_for(
                lambda: drained() or self._finished or self._closing, _STOP_SECONDS
            )
            if not drained():
                raise Retry("stopped before the last record was written")

    def _connect(self) -> None:
        self._component.open()

    def _prepare(self, message: bytes) -> None:
        if not self._form.is_packed:
            self._avro.prefetch(message)

    def _receive(self, message: bytes) -> bool:
        was_empty = not self._inbox
        if message:
            self._inbox.put(message)
        return was_empty

    def _has_room(self) -> bool:
        return not self._inbox.full

    def _loop(self) -> None:
        config = self._component.config
        rate = None
        if config.rate_per_second:
            rate = TokenBucket(config.rate_per_second, config.rate_burst)
        caps = [cap for cap in (config.batch_size, rate and rate.burst) if cap]
        while self._wait_for_records():
            batch = self._collect()
            size = min([len(batch), *caps])
            for start in range(0, len(batch), size):
                part = batch if size == len(batch) else batch[start : start + size]
                self._pause(rate.reserve(len(part)) if rate else 0)
                self._write(part)
            del batch, part  # they may be large, and the next may be long in coming

    def _wait_for_records(self) -> bool:
        """Returns False when there will be no more."""
        while True:
            self._worker.wait(
                lambda: (
                    ((self._inbox or self._requests_ended) and not self._outbox.full)
                    or self._tick_error
                    or self._closing
                )
            )
            try:
                self._raise_tick_error()
            except Retry as outage:
                self._reopen(outage)
            else:
                return bool(self._inbox) and not self._closing

    def _collect(self) -> Batch:
        """Takes what has queued up, and waits for more only if the user asked for that."""
        config = self._component.config
        deadline = time.monotonic() + config.batch_delay.total_seconds()
        parts, count, size = [], 0, 0
        if self._records_come_singly:
            time.sleep(GATHER_SECONDS)
        while self._inbox:
            with self._changed:
                messages = self._inbox.take_all()
                self._changed.notify_all()
            size += sum(map(len, messages))
            parts.append(run.read_records(messages))
            count += len(parts[-1])
            self._records_come_singly = 1 < len(messages) == count and not self._form.is_packed
            left = deadline - time.monotonic()
            if 0 < config.batch_size <= count or size >= _INBOX_BYTES or left <= 0:
                break
            self._worker.wait(lambda: self._inbox or self._stopping or self._closing, left)
        return Batch.join(parts)

    def _pause(self, seconds: float) -> None:
        if self._worker.wait(self._gives_up, seconds):
            raise Interrupted

    def _write(self, batch: Batch) -> None:
        """Writes until every record is durable or rejected, and answers each as soon as it can."""
        batch, rejections = self._screen(batch)
        todo: Sequence[int] = range(len(batch))
        answered = 0
        outage = None
        while True:
            if rejections:
                todo = [index for index in todo if index not in rejections]
            settled = todo[0] if todo else len(batch)
            self._answer(batch, answered, settled, rejections)
            answered = settled
            if outage:
                self._reopen(outage)
                outage = None
            if not todo:
                return
            try:
                self._raise_tick_error()
                self._component.write(batch.select(todo))
            except Reject as reject:
                rejections |= {todo[index]: reason for index, reason in reject.reasons.items()}
                todo = todo[reject.written :]
            except Retry as retry:
                todo, outage = todo[retry.written :], retry
            else:
                todo = ()
                self._backoff.reset()

    def _screen(self, batch: Batch) -> tuple[Batch, dict[int, str]]:
        """The records as the connector sees them, and the rejections that need no attempt."""
        batch, rejections = self._avro.decode(batch)
        if not self._component.routes_by_collection:
            rejections |= batch.unreadable()
        return batch, rejections

    def _answer(self, batch: Batch, start: int, stop: int, rejections: Mapping[int, str]) -> None:
        if start == stop:
            return
        reasons = {
            index - start: mask(str(reason)) or "rejected"  # an empty reason reads as success
            for index, reason in rejections.items()
            if start <= index < stop
        }
        message = self._form.destination_acks(batch.positions[start:stop], reasons)
        with self._changed:
            self._last_answered = batch.positions[stop - 1]
            self._send(message)
            self._changed.notify_all()  # Stop may be waiting for this
