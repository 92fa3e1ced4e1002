"""Encodes structured data, and registers its schemas."""

import io
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from headrace.batch import Batch
from headrace.columns import Rows, is_blank
from headrace.errors import Retry
from headrace.record import Data, Record, schema_keys
from headrace.values import to_json
from headrace.wire.avro.inference import Inference, Type, Untypable, schema_of
from headrace.wire.schemas import Schemas

log = logging.getLogger("headrace")

_MOST_SHAPES = 1000
_PAUSE_SECONDS = 10


class Subjects(NamedTuple):
    """A subject is `<context>:<collection>.<name>`. A part with no name is not encoded."""

    context: str = ""
    key: str = "key"
    payload: str = "payload"


class _Shape(NamedTuple):
    encode: Callable[[Any], bytes]
    metadata: dict[str, str]


class AvroWriter:
    """Data that cannot go as Avro is left as it is, to travel as a Struct."""

    def __init__(self, schemas: Schemas, subjects: Subjects) -> None:
        self._schemas, self._subjects = schemas, subjects
        self._inferences: dict[str, Inference] = defaultdict(Inference)
        self._shapes: dict[tuple[str, str, Type], _Shape] = {}
        self._paused_until = 0.0

    def encode(self, batch: Batch) -> Batch:
        # An outage stops only new schemas: rows of a known shape keep their types.
        is_futile = not self._shapes and time.monotonic() < self._paused_until
        if is_futile or not any(map(_has_fields, (batch.keys, batch.befores, batch.afters))):
            return batch
        if len(self._inferences) > _MOST_SHAPES:  # collections that are data
            self._inferences = defaultdict(
                Inference, {subject: self._inferences[subject] for _, subject, _ in self._shapes}
            )
        records = list(batch)
        for record in records:
            if self._subjects.key:
                (record.key,) = self._encode(record, "key", [record.key])
            if self._subjects.payload:
                payload = [record.before, record.after]
                record.before, record.after = self._encode(record, "payload", payload)
        return Batch.of(records)

    def _encode(self, record: Record, part: str, data: list[Data]) -> Sequence[Data]:
        """The data shares one schema, so all of it is encoded or none."""
        present = [item for item in data if item is not None]
        if not present or not all(isinstance(item, dict) for item in present):
            return data
        name = ".".join(filter(None, (record.collection, getattr(self._subjects, part))))
        subject = ":".join(filter(None, (self._subjects.context, name)))
        try:
            (kind, *others), prepared = self._inferences[subject].of_all(present)
            if others:
                return data
            shape = self._shapes.get((part, subject, kind)) or self._register(part, subject, kind)
        except Untypable:
            return data
        record.metadata = record.metadata | shape.metadata
        encoded = map(shape.encode, prepared)
        return [None if item is None else next(encoded) for item in data]

    def _register(self, part: str, subject: str, kind: Type) -> _Shape:
        import fastavro  # slow to import, and most pipelines never need it

        if len(self._shapes) >= _MOST_SHAPES or time.monotonic() < self._paused_until:
            raise Untypable
        try:
            version = self._schemas.create(subject, to_json(schema_of(kind, "row"))).version
        except Retry as error:  # Conduit closes its service before it stops a source
            log.debug("%s; structured data travels without a schema", error)
            self._paused_until = time.monotonic() + _PAUSE_SECONDS
            raise Untypable from None
        schema = fastavro.parse_schema(schema_of(kind, "row", logical=False))

        def encode(value: Any) -> bytes:
            stream = io.BytesIO()
            fastavro.schemaless_writer(stream, schema, value)
            return stream.getvalue()

        metadata = dict(zip(schema_keys(part), (subject, str(version)), strict=True))
        self._shapes[part, subject, kind] = shape = _Shape(encode, metadata)
        if len(self._shapes) == _MOST_SHAPES:
            log.warning(
                "%d Avro schemas have been made; data of any other shape travels without one, so "
                "its decimals, bytes and times arrive as text",
                _MOST_SHAPES,
            )
        return shape


def _has_fields(column: Sequence[Data]) -> bool:
    if isinstance(column, Rows):
        return True
    return not is_blank(column) and not set(map(type, column)) <= {bytes, type(None)}
