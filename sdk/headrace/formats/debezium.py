"""Whole records as Debezium's change events, in Kafka Connect's envelope of schema and payload."""

from collections.abc import Hashable
from decimal import Decimal
from functools import lru_cache
from typing import Any

import msgspec

from headrace.batch import Batch
from headrace.record import READ_AT, Data, Fields, Operation, Record
from headrace.values import as_fields, to_json
from headrace.values.json import all_finite, finite_to_json_lines

CODES = {
    Operation.CREATE: "c",
    Operation.UPDATE: "u",
    Operation.DELETE: "d",
    Operation.SNAPSHOT: "r",
}

_SCHEMA_NAME, _RAW_KEY = "debezium.schema.name", "debezium.rawData.key"
_TRANSACTION = {"id": "string", "total_order": "int64", "data_collection_order": "int64"}
_LAST_FIELDS = [
    {"type": "string", "field": "op"},
    {"type": "int64", "optional": True, "field": "ts_ms"},
    {
        "type": "struct",
        "optional": True,
        "fields": [{"type": kind, "field": name} for name, kind in _TRANSACTION.items()],
        "field": "transaction",
    },
]


class Encoder:
    def __init__(self, options: str) -> None:
        """`options` are `name=value` pairs with commas between. Raises ValueError."""
        pairs = [part.partition("=") for part in options.split(",") if part.strip()]
        given = {name.strip(): value.strip() for name, _, value in pairs}
        if given.keys() - {_SCHEMA_NAME, _RAW_KEY} or not all(equals for _, equals, _ in pairs):
            raise ValueError(f"takes only {_SCHEMA_NAME}=... and {_RAW_KEY}=...")
        self._name = given.get(_SCHEMA_NAME, "")
        self._raw_key = given.get(_RAW_KEY) or "opencdc.rawData"

    def encode_lines(self, records: Batch) -> bytes:
        """One JSON object and a newline for each record."""
        return finite_to_json_lines(list(map(self._envelope, records)))

    def _envelope(self, record: Record) -> Fields:
        before, after = all_finite([self._fields(record.before), self._fields(record.after)])
        payload: Fields = {
            "before": before,
            "after": after,
            "source": record.metadata,
            "op": CODES[record.operation],
        }
        read_at = record.metadata.get(READ_AT, "")
        if read_at.isdecimal() and 6 < len(read_at) < 25:
            payload["ts_ms"] = int(read_at[:-6])
        payload["transaction"] = None
        # An image that is missing is described as the other one.
        shapes = [_shape(image) for image in (before, after) if image is not None] or [_shape({})]
        schema = _schema(self._name, shapes[0], shapes[-1], tuple(record.metadata))
        return {"schema": schema, "payload": payload}

    def _fields(self, data: Data) -> Fields | None:
        fields = as_fields(data)
        return {self._raw_key: data} if fields is None and data else fields


def _shape(value: Any) -> Hashable:
    """What decides a value's schema. Times and UUIDs are written as text."""
    match value:
        case str():
            return "string"
        case bool():
            return "boolean"
        case int():
            return "int64" if -(2**63) <= value < 2**63 else ("decimal", 0)
        case float():
            return "double"
        case Decimal():
            return "decimal", max(0, -int(value.as_tuple().exponent))
        case bytes():
            return "bytes"
        case dict():
            return "struct", tuple(zip(value, map(_shape, value.values()), strict=True))
        case list() | tuple():
            return "array", _shape(next((item for item in value if item is not None), None))
    return "string"


@lru_cache(256)
def _schema(name: str, before: Hashable, after: Hashable, source: tuple[str, ...]) -> msgspec.Raw:
    metadata = "struct", tuple((key, "string") for key in source)
    shapes = ("before", before), ("after", after), ("source", metadata)
    fields = [*_describe(("struct", shapes))["fields"], *_LAST_FIELDS]
    named = {"name": name} if name else {}
    return msgspec.Raw(to_json({"type": "struct", **named, "fields": fields}))


def _describe(shape: Any) -> Fields:
    """Everything is optional, because the next record may have a null there."""
    details: Fields
    match shape:
        case "struct", fields:
            described = [_describe(inner) | {"field": name} for name, inner in fields]
            kind, details = "struct", {"fields": described}
        case "array", item:
            kind, details = "array", {"items": _describe(item)}
        case "decimal", scale:
            name = "org.apache.kafka.connect.data.Decimal"
            kind, details = "bytes", {"name": name, "parameters": {"scale": str(scale)}}
        case _:
            kind, details = shape, {}
    return {"type": kind, "optional": True, **details}
