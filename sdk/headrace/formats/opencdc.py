"""Whole records as OpenCDC JSON."""

import base64
from collections.abc import Sequence
from typing import Any

import msgspec

from headrace.batch import Batch
from headrace.columns import MetadataColumns
from headrace.formats.objects import as_objects
from headrace.record import READ_AT, Data, Fields, Operation, Record
from headrace.values import from_json, to_json
from headrace.values.json import finite_to_json_lines

_NAMES = {operation: str(operation) for operation in Operation}
_OPERATIONS = {name: operation for operation, name in _NAMES.items()}


class _Payload(msgspec.Struct, gc=False):
    before: Data
    after: Data


class _Record(msgspec.Struct, gc=False):
    position: bytes
    operation: str
    metadata: msgspec.Raw | dict[str, str]
    key: Data
    payload: _Payload


def encode_lines(records: Batch) -> bytes:
    """One JSON object and a newline for each record. Raw data is base64."""
    shaped = map(
        _Record,
        records.positions,
        map(_NAMES.__getitem__, records.operations),
        _metadata(records),
        as_objects(records.keys),
        map(_Payload, as_objects(records.befores), as_objects(records.afters)),
    )
    return finite_to_json_lines(list(shaped))


def _metadata(records: Batch) -> Sequence[Any]:
    if isinstance(records.metadata, MetadataColumns):
        return as_objects(records.metadata)
    return records.map_metadata(lambda shared: msgspec.Raw(to_json(shared)))


def as_fields(record: Record) -> Fields:
    """The record as structured data in the shape of its JSON."""
    fields: Fields = from_json(encode_lines(Batch.of([record])))
    return fields


def decode(line: bytes) -> Record:
    """Reads one record. Raises ValueError if the line is not an OpenCDC record."""
    return from_fields(from_json(line))


def from_fields(value: Any) -> Record:
    """The same for JSON that is already parsed."""
    match value:
        case {"operation": str(name), "payload": dict(payload)} as fields if name in _OPERATIONS:
            metadata = fields.get("metadata") or {}
            if not isinstance(metadata, dict) or set(map(type, metadata.values())) - {str}:
                raise ValueError('"metadata" is not an object of strings')
            # It is being read anew, and stores order writes by the time of that.
            metadata = {key: text for key, text in metadata.items() if key != READ_AT}
            position = _data(fields, "position")
            return Record(
                position if isinstance(position, bytes) else b"",
                _OPERATIONS[name],
                metadata,
                _data(fields, "key"),
                _data(payload, "before"),
                _data(payload, "after"),
            )
    raise ValueError(
        f'not an OpenCDC record, with a "payload" and an "operation" ({", ".join(_OPERATIONS)})'
    )


def _data(fields: Fields, name: str) -> Data:
    value = fields.get(name)
    if value is None or isinstance(value, dict | bytes):
        return value
    try:
        return base64.b64decode(value, validate=True)
    except TypeError, ValueError:
        raise ValueError(f'"{name}" is not base64 text, an object or null') from None
