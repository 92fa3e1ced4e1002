"""Turns what a source has read into messages of a sensible size."""

import contextlib
import os
import reprlib
import time
from collections.abc import Iterator

from headrace.batch import Batch
from headrace.columns import DelimitedRows, NumberedPositions, Rows
from headrace.errors import Fatal
from headrace.record import COLLECTION, READ_AT, SOURCE_ID, Record
from headrace.values import to_json
from headrace.wire.run import Form
from headrace.wire.schemas import without_schema_keys

# Large enough that the cost of a message vanishes, small enough to stay in the CPU's cache.
_TARGET_BYTES = 2**19
# A Go plugin refuses a message over 4 MiB, and Conduit may forward ours whole.
_SPLIT_BYTES = 2**21
_FIRST_LIMIT = 8
_MOST_RECORDS = 5000
_SAMPLE = 4
_BAD_VALUE = TypeError, ValueError, OverflowError, RecursionError


class Encoder:
    def __init__(self, form: Form, most_records: int, max_record_bytes: int) -> None:
        self._form = form
        self._most_records = most_records or _MOST_RECORDS
        self._max_record_bytes = max_record_bytes
        self._source_id = os.environ.get("CONDUIT_CONNECTOR_ID", "")
        self.limit = min(_FIRST_LIMIT, self._most_records)
        """How many records to ask for next: a message's worth, going by the last ones."""

    def encode(self, batch: Batch) -> Iterator[tuple[Batch, bytes]]:
        """Yields the records in order, each part with its message."""
        if not isinstance(batch.positions, NumberedPositions) and not all(batch.positions):
            raise Fatal("the source returned a record with an empty position")
        _check_lengths(batch)
        stamp = {READ_AT: str(time.time_ns()), SOURCE_ID: self._source_id}
        batch = without_schema_keys(batch).with_default_metadata(stamp)
        return self._in_parts(batch, self._part_size(batch))

    def _part_size(self, batch: Batch) -> int:
        """Guessed from a sample, so that a burst of large records is never encoded whole."""
        count = len(batch)
        if count > _SAMPLE * 50:
            with contextlib.suppress(*_BAD_VALUE):
                size = len(self._form.records(batch[:: count // _SAMPLE])) // _SAMPLE
                if size * count > 4 * _SPLIT_BYTES:
                    count = max(1, _TARGET_BYTES // size)
        return min(count, self._most_records)

    def _split(self, batch: Batch) -> Iterator[tuple[Batch, bytes]]:
        count = len(batch)
        try:
            message = self._form.records(batch)
        except _BAD_VALUE as error:
            if count > 1:
                return (yield from self._in_parts(batch, (count + 1) // 2))
            message = self._form.records(Batch.of([_stand_in(batch[0], error)]))
        fitting = max(1, count * _TARGET_BYTES // len(message))
        self.limit = min(fitting, self._most_records)
        if count > 1 and len(message) > min(_SPLIT_BYTES, self._max_record_bytes):
            del message
            return (yield from self._in_parts(batch, min(fitting, (count + 1) // 2)))
        if len(message) > self._max_record_bytes:
            raise Fatal(
                f"the record at position {reprlib.repr(batch.positions[0])[1:]} takes "
                f"{len(message):,} bytes, more than the {self._max_record_bytes:,} that the "
                'setting "sdk.record.maxBytes" allows'
            )
        yield batch, message

    def _in_parts(self, batch: Batch, size: int) -> Iterator[tuple[Batch, bytes]]:
        for start in range(0, len(batch), size):
            yield from self._split(batch if size >= len(batch) else batch[start : start + size])


def _check_lengths(batch: Batch) -> None:
    """Otherwise values would go missing, or to other records. An unused column may be empty."""
    for name, column in zip(Batch.__match_args__, batch.columns, strict=True):
        parts = [column]
        if isinstance(column, Rows) and not isinstance(column, DelimitedRows):
            parts = list(column.columns.values())
        for values in parts:
            if len(values) != len(batch) and (values or name not in ("keys", "befores")):
                raise Fatal(
                    f"the source returned a batch with {len(batch)} positions, "
                    f"and a column of {len(values)} in its {name}"
                )


def _stand_in(record: Record, error: Exception) -> Record:
    """For a record that cannot travel: one that is dead-lettered, with all that can be saved."""
    content = {"key": record.key, "before": record.before, "after": record.after}
    try:
        original = to_json(content)
    except _BAD_VALUE:
        original = _describe(content).encode()
    metadata = {k: str(v) for k, v in record.metadata.items() if k in (COLLECTION, SOURCE_ID)}
    return Record.unreadable(record.position, original, f"cannot be sent: {error}", metadata)


def _describe(content: object) -> str:
    try:
        return ascii(content)
    except _BAD_VALUE:
        return "data too deep or a number too long to show"
