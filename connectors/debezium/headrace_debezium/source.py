"""Puts a Debezium connector under the policy that all change sources share.

Left alone, Debezium answers an interrupted snapshot with a new one, and streams from there: a row
that is deleted in between stays at the destination. So it runs three times instead: to mark the
place in the stream, to copy the rows, and to stream from the mark.
"""

import contextlib
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from headrace import Batch, Retry
from headrace.cdc import ChangeSource, Event, Quiet, Start
from headrace.columns import NumberedPositions
from headrace.jvm import machine
from headrace.values import to_json
from headrace_debezium import history, offsets, task
from headrace_debezium.config import DebeziumConfig
from headrace_debezium.crossing import columns
from headrace_debezium.decoder import Decoder
from headrace_debezium.failures import translated
from headrace_debezium.offsets import NO_OFFSETS
from headrace_debezium.postgres import Postgres
from headrace_debezium.postgres_rows import PostgresEnvelope
from headrace_debezium.properties import properties
from headrace_debezium.shape import Envelope
from headrace_debezium.task import Task

_IDENTIFYING = ("connector.class", "topic.prefix", "database.dbname", "database.names", "slot.name")
_FILTERS = [f"{w}.{how}clude.list" for w in ("database", "schema", "table") for how in ("in", "ex")]
_ONLY_THE_STREAM = {"snapshot.mode": "no_data"}
_ONLY_THE_ROWS = {"snapshot.mode": "initial_only", "include.schema.changes": "false"}
_JVM_OPTIONS = (
    "-Duser.timezone=UTC",
    "-Dorg.slf4j.simpleLogger.log.io.debezium.pipeline.ErrorHandler=off",  # we report those errors
)
_LAST_ROW = b"end"
_MARK_SECONDS = 3600


class DebeziumSource(ChangeSource[DebeziumConfig]):
    _postgres: Postgres | None = None
    _streaming: Task | None = None
    _has_marked = False

    def connect(self) -> str:
        config = self.config
        machine.start(config, config.libraries, *_JVM_OPTIONS, closing=self.context.closing)
        self._history = history.History(self.context.state_dir)
        self._properties = self._history.properties | properties(config, self.context.connector_id)
        with translated():
            task.check_spellings(config.connector_class, list(config.debezium))
            if config.database == "postgresql":
                self._postgres = Postgres(self._properties)
        return to_json([self._properties.get(name) for name in _IDENTIFYING]).decode()

    def collections(self) -> Sequence[str]:
        """Debezium copies all tables in one go, so other filters make it another snapshot."""
        return [to_json([self._properties.get(name) for name in _FILTERS]).decode()]

    def begin(self, start: Start) -> bytes:
        fresh = history.History(self.context.state_dir, "schema-history-draft.jsonl")
        fresh.clear()
        token = NO_OFFSETS
        if self.config.marks_first:
            with translated():
                if self._postgres:
                    self._postgres.drop_slot(only_if_lost=True)
                own = fresh.properties | properties(self.config, self.context.connector_id)
                token, self._has_marked = _mark(own | _ONLY_THE_STREAM, self.context.closing), True
        task.await_stopped()
        self._history.adopt(fresh)
        return token

    def snapshot(self, collection: str, cursor: bytes | None, token: bytes) -> Iterator[Batch]:
        """Debezium cannot begin in the middle, so the cursor only says whether it is complete."""
        if cursor == _LAST_ROW:
            return
        if self._postgres and not self._has_marked:
            with translated():  # only a stream adds new tables to the publication
                self._postgres.check_slot(token)
                _mark(self._properties | _ONLY_THE_STREAM, self.context.closing)
        own = self._properties | history.IN_MEMORY | _ONLY_THE_ROWS
        decoder, count = Decoder(NO_OFFSETS, self._envelope, own), int(cursor or 0)
        held = Batch.of([])  # held back, since it may have the last row
        with translated(), Task(own, NO_OFFSETS) as copying:
            while not _is_past_snapshot(decoder.token, copying):
                events = copying.poll(self.timeout)
                for event in decoder.decode(events) if events else ():
                    if isinstance(event, Batch):
                        yield held
                        numbers = range(count + 1, (count := count + len(event)) + 1)
                        held = replace(
                            event, positions=NumberedPositions([b""] * len(event), numbers)
                        )
                yield Batch.of([])
        yield held and replace(held, positions=[*held.positions[:-1], _LAST_ROW])

    def stream(self, token: bytes) -> Iterator[Event]:
        own = self._properties | (_ONLY_THE_STREAM if self.config.marks_first else {})
        decoder = Decoder(token, self._envelope, own)
        with translated():
            if self._postgres and self.config.marks_first:
                self._postgres.check_slot(token)
            with Task(own, token, prepare=partial(self._history.mend, token)) as self._streaming:
                try:
                    while True:
                        if events := self._streaming.poll(self.timeout):
                            self._history.sync()
                            yield from decoder.decode(events)
                        else:
                            yield Quiet()
                finally:
                    self._streaming = None

    def confirm(self, token: bytes) -> None:
        if self._streaming:
            self._streaming.commit(token)

    def disconnect(self) -> None:
        if self._postgres:
            self._postgres.close()

    def on_deleted(self) -> None:
        if self.config.database == "postgresql":
            self.connect()
            assert self._postgres
            with translated(), contextlib.closing(self._postgres):
                self._postgres.drop_slot()

    def _envelope(self, event: Any) -> Envelope:
        if self._postgres:
            return PostgresEnvelope(event, self.config, self._postgres)
        return Envelope(event, self.config)


def _mark(own: dict[str, str], closing: threading.Event) -> bytes:
    """Runs the connector until it says where the stream stands."""
    known, token, deadline = (
        offsets.Offsets(NO_OFFSETS),
        NO_OFFSETS,
        time.monotonic() + _MARK_SECONDS,
    )
    with Task(own, token) as marking:
        while time.monotonic() < deadline and not closing.is_set():
            events = marking.poll(0.1)
            for token in known.follow(*columns().places(events)) if events else ():
                if _is_past_snapshot(token, marking):
                    return token
    raise Retry("the connector has not said where its stream stands")


def _is_past_snapshot(token: bytes, running: Task) -> bool:
    reached = [offset for _, offset in offsets.parse(token) if "snapshot" not in offset]
    return len(reached) >= running.partition_count
