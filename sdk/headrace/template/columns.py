"""Renders a batch a column at a time, if the template only prints whole keys, payloads or records.

This is purely a short cut. When it cannot serve a batch it says so, and rendering record by record
then gives the output or the errors.
"""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import TypeAlias

from headrace.batch import Batch
from headrace.record import Data
from headrace.template.parser import Body, Call, Expression, Field, If, Literal
from headrace.template.values import JSON_ERRORS, as_bytes, record_json_lines
from headrace.values import to_json_lines

ColumnRenderer: TypeAlias = Callable[[Batch], list[bytes] | None]

_COLUMNS: dict[tuple[str, ...], Callable[[Batch], Sequence[Data]]] = {
    ("Key",): attrgetter("keys"),
    ("Payload", "Before"): attrgetter("befores"),
    ("Payload", "After"): attrgetter("afters"),
}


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
    return None


def _printed(column: list[Data]) -> list[bytes] | None:
    kinds = set(map(type, column))
    if kinds == {bytes}:
        return column  # type: ignore[return-value]
    return _lines(to_json_lines(column)) if kinds == {dict} else None


def _lines(text: bytes) -> list[bytes]:
    return text.split(b"\n")[:-1]  # several times quicker than splitlines
