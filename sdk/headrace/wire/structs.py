"""Keys and payloads as protobuf messages. Structured data is a Struct, with JSON's types."""

import math
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from google.protobuf.struct_pb2 import NULL_VALUE, Struct, Value

from headrace.record import Data, Fields
from headrace.values import to_json, to_text
from headrace.values.json import portable
from headrace.wire.pb.opencdc.v1 import opencdc_pb2

_EXACT_IN_A_DOUBLE = 2**53
# Protobuf parsers refuse 100 levels of messages, and a level of Struct takes three.
_MAX_DEPTH = 30
_MAX_JSON_DEPTH = 200


class _TooDeep(Exception):
    pass


def write_data(data: bytes | Fields) -> bytes:
    """An opencdc.v1.Data. Raises TypeError or ValueError for a bad value."""
    out = opencdc_pb2.Data()
    if isinstance(data, dict):
        try:
            _write_fields(out.structured_data, data, 1)
        except _TooDeep:
            _check_depth(data)
            out.raw_data = to_json(data)
    else:
        out.raw_data = data
    return out.SerializeToString()


def _check_depth(data: Fields) -> None:
    level: list[Any] = [data]
    for _ in range(_MAX_JSON_DEPTH):
        inner = (part.values() if isinstance(part, dict) else part for part in level)
        level = [item for items in inner for item in items if isinstance(item, dict | list | tuple)]
        level = list({id(item): item for item in level}.values())  # data may refer to itself
    if level:
        raise ValueError(f"data is nested over {_MAX_JSON_DEPTH} levels deep")


def _write_fields(out: Struct, fields: Fields, depth: int) -> None:
    out.SetInParent()
    for name, value in fields.items():
        _write_value(out.fields[name], value, depth)


def _write_value(out: Value, value: Any, depth: int) -> None:
    if depth > _MAX_DEPTH:
        raise _TooDeep
    match value:
        case str():
            out.string_value = value
        case None:
            out.null_value = NULL_VALUE
        case bool():
            out.bool_value = value
        case int() if abs(value) <= _EXACT_IN_A_DOUBLE:
            out.number_value = value
        case float() if math.isfinite(value):
            out.number_value = value
        case dict():
            _write_fields(out.struct_value, value, depth + 1)
        case list() | tuple():
            out.list_value.SetInParent()
            for item in value:
                _write_value(out.list_value.values.add(), item, depth + 1)
        case int() | float() | Decimal() | bytes() | UUID() | date() | time() | timedelta():
            out.string_value = to_text(portable(value))
        case _:
            raise TypeError(f"a record cannot hold a value of type {type(value).__name__}")


def read_data(data: opencdc_pb2.Data) -> Data:
    match data.WhichOneof("data"):
        case "raw_data":
            return data.raw_data
        case "structured_data":
            return _read_fields(data.structured_data)
        case _:
            return None


def _read_fields(struct: Struct) -> Fields:
    # A protobuf map has no order, so sort for a result that is the same on every run.
    fields = struct.fields
    return {name: _read_value(fields[name]) for name in sorted(fields)}


def _read_value(value: Value) -> Any:
    match value.WhichOneof("kind"):
        case "string_value":
            return value.string_value
        case "number_value":
            number = value.number_value
            whole = number.is_integer() and abs(number) <= _EXACT_IN_A_DOUBLE
            return int(number) if whole and repr(number) != "-0.0" else number
        case "bool_value":
            return value.bool_value
        case "struct_value":
            return _read_fields(value.struct_value)
        case "list_value":
            return [_read_value(item) for item in value.list_value.values]
        case _:
            return None
