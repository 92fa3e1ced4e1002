"""The source service: reads, sends, and brings acks back to the connector."""

import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from headrace.backoff import Backoff
from headrace.batch import Batch
from headrace.columns import join
from headrace.component import Lazy
from headrace.errors import EndOfSource, Retry
from headrace.plugin.encoder import Encoder
from headrace.plugin.session import GATHER_SECONDS, Interrupted, Session
from headrace.plugin.worker import Worker
from headrace.source import Source
from headrace.wire import run
from headrace.wire.avro import AvroWriter, Subjects
from headrace.wire.pb.headrace.v1.extensions_pb2 import (
    EXTENSION_CHECKPOINTS,
    EXTENSION_SOURCE_STATE,
    SOURCE_STATE_ENDED,
    SOURCE_STATE_INTERRUPTED,
    SOURCE_STATE_READY,
    SourceState,
)
from headrace.wire.schemas import HostSchemas

_READ_SECONDS = 0.1
_MANY = 50
# Conduit drops the acks that are still due when Stop is answered, and they lag by up to a second.
_STOP_SECONDS = 3.0


class SourceSession(Session[Source[Any]]):
    def __init__(
        self, component_class: type[Source[Any]] | Lazy[Source[Any]], worker: Worker
    ) -> None:
        super().__init__(component_class, worker)
        self._resume_at: bytes | None = None
        self._last_sent = b""
        self._unacked: deque[Sequence[bytes]] = deque()
        self._held: list[Batch] = []
        self._acks_due = 0
        self._acks_come_singly = False
        self._checkpoint: bytes | None = None
        self._reading = False
        self._ended = False
        self._stopped = False
        self._idle = Backoff(0.001, _READ_SECONDS)

    def open(self, request: Any) -> None:
        self._resume_at = request.position or None
        super().open(request)

    def stop(self, request: Any) -> Mapping[str, Any]:
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
            self._changed.wait_for(
                lambda: not (self._reading or self._unacked) or self._finished, _STOP_SECONDS
            )
            self._stopped = True
            return {"last_position": self._last_sent}

    def checkpoint(self, position: bytes) -> bool:
        self._idle.reset()
        if supported := EXTENSION_CHECKPOINTS in self.announcement.extensions:
            self._checkpoint = position
        return supported

    def wait_for_acks(self, timeout: float) -> bool:
        """This runs inside a call to the connector, so it must not tick."""
        self._flush()
        deadline = time.monotonic() + timeout
        while self._unacked and not self._closing and (left := deadline - time.monotonic()) > 0:
            with self._changed:
                self._changed.wait_for(lambda: self._acks_due or self._closing, left)
            self._deliver_acks()
        return not self._unacked

    def configure(self, request: Any) -> None:
        super().configure(request)
        config, context = self._component.config, self._component.context
        subjects = Subjects(
            (config.schema_context or context.connector_id) * config.has_schema_context,
            config.key_subject * config.extract_key_schema,
            config.payload_subject * config.extract_payload_schema,
        )
        if config.uses_schemas:
            self._form = replace(
                self._form, with_schemas=AvroWriter(HostSchemas(), subjects).encode
            )

    def _connect(self) -> None:
        self._component.outlet = self
        self._checkpoint = None
        config = self._component.config
        self._encoder = Encoder(self._form, config.batch_size, config.max_record_bytes)
        self._component.open(self._resume_at)

    def _receive(self, message: bytes) -> bool:
        count, earlier = run.read_source_acks(message), self._acks_due
        self._acks_due += count
        self._acks_come_singly = count == 1 and not self._form.is_packed
        return not earlier

    def _gives_up(self) -> bool:
        return self._closing or self._stopping

    def _loop(self) -> None:
        while True:
            self._worker.wait(
                lambda: self._acks_due or self._may_read() or self._tick_error or self._is_over()
            )
            if self._acks_come_singly and 0 < self._acks_due < _MANY and len(self._unacked) > 1:
                time.sleep(GATHER_SECONDS)
            try:
                over = self._is_over()  # acks that came before the end are still delivered
                self._deliver_acks()
                if over:
                    return
                self._raise_tick_error()
                with self._changed:
                    self._reading = self._may_read()
                if self._reading:
                    self._read_and_send()
            except Retry as outage:
                self._recover(outage)
            self._reading = False
            if self._stopping:
                self._worker.notify()

    def _may_read(self) -> bool:
        return not (self._stopping or self._ended or self._outbox.full)

    def _is_over(self) -> bool:
        return self._closing or (self._stopping and self._requests_ended)

    def _read_and_send(self) -> None:
        self._send_checkpoint()  # one from `open` or `tick` precedes the next records
        started, limit = time.monotonic(), self._encoder.limit
        count = self._read(limit, _READ_SECONDS)
        if count:
            self._backoff.reset()
            self._idle.reset()
            self._fill(limit - count)
        self._flush()
        self._send_checkpoint()
        if self._ended:
            self._report(SOURCE_STATE_ENDED)
        elif not count:  # a source that never waits must not spin
            self._worker.wait(self._gives_up, started + self._idle.next() - time.monotonic())

    def _read(self, limit: int, timeout: float) -> int:
        """Holds what the connector has. Returns how many records that is."""
        try:
            records = self._component.read(limit, timeout)
        except EndOfSource:
            self._ended = True
            return 0
        if records:
            self._held.append(Batch.of(records))
        return len(records)

    def _fill(self, room: int) -> None:
        """Reads on until the batch is full, if the user asked for that with `sdk.batch.delay`."""
        deadline = time.monotonic() + self._component.config.batch_delay.total_seconds()
        while room > 0 and (left := deadline - time.monotonic()) > 0:
            if self._checkpoint or self._ended or self._gives_up():
                break
            if count := self._read(room, min(left, _READ_SECONDS)):
                room -= count
            else:
                self._worker.wait(self._gives_up, 0.001)

    def _flush(self) -> None:
        held, self._held = self._held, []
        for part, message in self._encoder.encode(Batch.join(held)) if held else ():
            self._emit(part.positions, message)

    def _send_checkpoint(self) -> None:
        if checkpoint := self._checkpoint:
            self._checkpoint = None
            self._emit([checkpoint], run.checkpoint(checkpoint))

    def _emit(self, positions: Sequence[bytes], message: bytes) -> None:
        with self._changed:
            # After a read that outlasted Stop, the records stay unacked for the next run.
            if not self._stopped:
                self._unacked.append(positions)
                self._last_sent = positions[-1]
                self._send(message)

    def _report(self, state: SourceState) -> None:
        if EXTENSION_SOURCE_STATE in self.announcement.extensions:
            self._send(run.source_state(state))

    def _deliver_acks(self) -> None:
        parts = []
        with self._changed:
            due, self._acks_due = self._acks_due, 0
            while due and self._unacked:
                positions = self._unacked.popleft()
                parts.append(positions[:due])
                if len(positions) > due:
                    self._unacked.appendleft(positions[due:])
                due -= len(parts[-1])
            if parts and not self._unacked:
                self._changed.notify_all()
        if parts:
            self._resume_at = parts[-1][-1]
            if self._open:
                self._component.ack(join(parts))

    def _recover(self, outage: Retry) -> None:
        """Reopens at the last record sent, once that is acked: nothing is skipped or repeated."""
        self._flush()
        self._report(SOURCE_STATE_INTERRUPTED)
        while self._unacked and not self._closing:
            try:
                self.wait_for_acks(_READ_SECONDS)
            except Retry:  # the system that is down cannot take acks; `open` gets the position
                continue
        try:
            self._reopen(outage)
        except Interrupted:
            self._ended = True  # the stream stays open until the host ends it
        else:
            self._report(SOURCE_STATE_ENDED if self._ended else SOURCE_STATE_READY)
