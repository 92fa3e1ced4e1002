"""Turns the events of one table, in one version of its schema, into records."""

from collections.abc import Sequence
from typing import Any

import msgspec

from headrace import Batch, Fatal, Operation, Record, Rows
from headrace.record import COLLECTION, CREATED_AT, Data, Metadata
from headrace.values import to_text
from headrace_debezium import unavailable, values
from headrace_debezium.config import DebeziumConfig
from headrace_debezium.crossing import columns

Json = bytes | None

_OPERATIONS = {
    "c": Operation.CREATE,
    "u": Operation.UPDATE,
    "d": Operation.DELETE,
    "r": Operation.SNAPSHOT,
}
_USUAL_SCHEMAS = ("public", "dbo")
_SOURCE_FIELDS = {"db": "database", "schema": "schema", "table": "table"}
_UNREADABLE = (ValueError, ArithmeticError, RecursionError)
_decode = msgspec.json.Decoder().decode


class Part:
    """Reads keys, befores or afters."""

    def __init__(self, schema: Any) -> None:
        self.is_struct = schema is not None and str(schema.type().name()) == "STRUCT"
        self.fields = values.field_converters(schema) if self.is_struct else {}
        self._convert = values.converter(schema)

    def read(self, texts: Sequence[Json]) -> Sequence[Data]:
        if b"null" in texts:
            texts = [None if text == b"null" else text for text in texts]
        if texts[0] is None and not any(texts):
            return texts
        if self.fields and None not in texts:
            whole = b"[" + b",".join(texts) + b"]"  # type: ignore[arg-type]
            if not unavailable.occurs_in(whole):
                # The converter writes every field, in the order of the schema.
                cells = zip(*map(dict.values, _decode(whole)), strict=True)
                pairs = zip(self.fields.items(), map(list, cells), strict=True)
                return Rows({name: values.convert_all(to, raw) for (name, to), raw in pairs})
        return [None if text is None else self._read_one(text) for text in texts]

    def _read_one(self, text: bytes) -> Data:
        value = _decode(text)
        if self.is_struct:
            if unavailable.occurs_in(text):
                value = {n: v for n, v in value.items() if not unavailable.is_placeholder(v)}
            return values.convert_row(self.fields, value)
        (value,) = values.convert_all(self._convert, [value])
        return value if isinstance(value, bytes | dict | None) else to_text(value).encode()


class Shape:
    """For what is not a change's envelope, as after a transform: the value is `after`."""

    def __init__(self, event: Any) -> None:
        self.schema = event.valueSchema()
        self.metadata = Metadata({COLLECTION: str(event.topic())})
        self._key, self._row = Part(event.keySchema()), Part(self.schema)

    def decode(self, events: Any, positions: Sequence[bytes]) -> Batch:
        """One record for each event."""
        try:
            return self._decode(events, positions)
        except _UNREADABLE as error:
            if len(positions) == 1:
                reason = f"a value in {self.metadata[COLLECTION]} cannot be read: {error}"
                (original,) = columns().value.blobs(events)
                letter = Record.unreadable(positions[0], original or b"", reason, self.metadata)
                return Batch.of([letter])
        half, end = len(positions) // 2, len(positions)
        halves = ((0, half), (half, end))
        return Batch.join([self.decode(events.subList(a, b), positions[a:b]) for a, b in halves])

    def _decode(self, events: Any, positions: Sequence[bytes]) -> Batch:
        texts, count = columns().value.blobs(events), len(positions)
        keys, afters = self._key.read(columns().key.blobs(events)), self._row.read(texts)
        operations = [
            Operation.DELETE if text in (None, b"null") else Operation.CREATE for text in texts
        ]
        return Batch(positions, operations, [self.metadata] * count, keys, [None] * count, afters)


class Envelope(Shape):
    def __init__(self, event: Any, config: DebeziumConfig) -> None:
        super().__init__(event)
        self.row_schema = self.schema.field("after").schema()
        self._row = Part(self.row_schema)
        # Only the row's schema says what the columns' types are.
        self._key.fields |= {n: c for n, c in self._row.fields.items() if n in self._key.fields}
        self.metadata = Metadata(_metadata(event, config))
        if config.database == "mariadb":
            self._refuse_uuids()

    @staticmethod
    def fits(schema: Any) -> bool:
        return Part(schema).fields.keys() >= {"op", "before", "after", "source"}

    def _decode(self, events: Any, positions: Sequence[bytes]) -> Batch:
        letters, moments = columns().operation.texts(events), columns().milliseconds.texts(events)
        shared = {
            moment: Metadata(self.metadata | ({CREATED_AT: f"{moment}000000"} if moment else {}))
            for moment in set(moments)
        }
        keys = self._key.read(columns().key.blobs(events))
        afters = self._row.read(columns().after.blobs(events))
        befores: Sequence[Data] = [None] * len(letters)
        if not {"c", "r"}.issuperset(letters):
            befores = self._row.read(columns().before.blobs(events))
        operations = list(map(_OPERATIONS.__getitem__, letters))  # type: ignore[arg-type]
        metadata = list(map(shared.__getitem__, moments))
        return Batch(positions, operations, metadata, keys, befores, afters)

    def _refuse_uuids(self) -> None:
        """The binlog leaves out a UUID's last zero bytes, and Debezium puts them back in front."""
        for field in self.row_schema.fields():
            if values.column_type(field.schema()) == "UUID":
                column = f"{self.metadata[COLLECTION]}.{field.name()}"
                advice = 'make it CHAR(36) or BINARY(16), or name it in "column.exclude.list"'
                raise Fatal(f'Debezium changes some UUIDs of the column "{column}": {advice}')


def _metadata(event: Any, config: DebeziumConfig) -> dict[str, str]:
    source = event.value().get("source")
    where = {
        name: str(source.get(field))
        for field, name in _SOURCE_FIELDS.items()
        if source.schema().field(field) and source.get(field)
    }
    levels = [where.get("schema") or where.get("database"), where.get("table")]
    if levels[0] in _USUAL_SCHEMAS and "schema" in where:
        del levels[0]
    if "," in config.debezium.get("database.names", ""):
        levels.insert(0, where.get("database"))
    is_routed = "transforms" in config.debezium or "table" not in where
    collection = str(event.topic()) if is_routed else ".".join(filter(None, levels))
    return {COLLECTION: collection} | {f"debezium.{name}": text for name, text in where.items()}
