"""Renders a batch a column at a time, if the template only prints data, or compares a field.

This is purely a short cut. When it cannot serve a batch it says so, and rendering record by record
then gives the output or the errors.
"""

import operator
from collections.abc import Callable, Sequence
from itertools import repeat
from operator import attrgetter
from typing import Any

from headrace.batch import Batch
from headrace.columns import Rows
from headrace.record import Data
from headrace.template.parser import Body, Call, Expression, Field, If, Literal
from headrace.template.values import JSON_ERRORS, as_bytes, record_json_lines
from headrace.values import to_json_lines

type ColumnRenderer = Callable[[Batch], list[bytes] | None]

_COLUMNS: dict[tuple[str, ...], Callable[[Batch], Sequence[Data]]] = {
    ("Key",): attrgetter("keys"),
    ("Payload", "Before"): attrgetter("befores"),
    ("Payload", "After"): attrgetter("afters"),
}
_COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_BOOLEANS = {False: b"false", True: b"true"}


def compile_columns(body: Body) -> ColumnRenderer | None:
    parts = [part for node in body if (part := _part(node))]
    if len(parts) < len(body):
        return None

    def render(batch: Batch) -> list[bytes] | None:
        try:
            columns = [column for part in parts if (column := part(batch)) is not None]
        except JSON_ERRORS:
            return None
        if len(columns) < len(parts):
            return None
        return columns[0] if len(parts) == 1 else list(map(b"".join, zip(*columns, strict=True)))

    return render


def _part(node: Expression | If) -> ColumnRenderer | None:
    match node:
        case Literal(value):
            constant = [as_bytes(value)]
            return lambda batch: constant * len(batch)
        case Field((), None) | Call("toJson", (Field((), None),)):
            return lambda batch: _lines(record_json_lines(batch))
        case Call("toJson", (Field(path, None),)) if path in _COLUMNS:
            return lambda batch: _lines(to_json_lines(list(_COLUMNS[path](batch))))
        case (
            Field(path, None)
            | Call("toString", (Field(path, None),))
            | Call("printf", (Literal("%s" | "%v"), Field(path, None)))
        ) if column := _COLUMNS.get(path[:-1] if path[-1:] == ("Bytes",) else path):
            return lambda batch: _printed(list(column(batch)))
        case Field(path, None) if _is_data_field(path):
            return lambda batch: _printed_values(_values(batch, path))
        case Call(name, (Field(path, None), Literal(str() | int() as constant))) if (
            name in _COMPARISONS and _is_data_field(path)
        ):
            return lambda batch: _compared(_COMPARISONS[name], _values(batch, path), constant)
    return None


def _is_data_field(path: tuple[str, ...]) -> bool:
    return path[:-1] in _COLUMNS and path[-1] != "Bytes"


def _values(batch: Batch, path: tuple[str, ...]) -> Sequence[Any]:
    """One field of every record, or nothing if the data is not held by column."""
    data = _COLUMNS[path[:-1]](batch)
    return data.columns.get(path[-1], ()) if isinstance(data, Rows) else ()


def _printed_values(values: Sequence[Any]) -> list[bytes] | None:
    kinds = set(map(type, values))
    if kinds == {str}:
        return list(map(str.encode, values))
    return _lines(to_json_lines(values)) if kinds == {int} else None


def _compared(
    holds: Callable[[Any, Any], bool], values: Sequence[Any], constant: str | int
) -> list[bytes] | None:
    """Python and Go agree as long as both sides are text, or both are integers."""
    if isinstance(constant, bool) or set(map(type, values)) != {type(constant)}:
        return None
    return list(map(_BOOLEANS.__getitem__, map(holds, values, repeat(constant))))


def _printed(column: list[Data]) -> list[bytes] | None:
    kinds = set(map(type, column))
    if kinds == {bytes}:
        return column  # type: ignore[return-value]
    return _lines(to_json_lines(column)) if kinds == {dict} else None


def _lines(text: bytes) -> list[bytes]:
    return text.split(b"\n")[:-1]  # several times quicker than splitlines
