"""Parses answers that hold a long list of like objects, without a dict for each."""

import contextlib
from collections.abc import Sequence
from decimal import InvalidOperation
from functools import reduce
from operator import iadd
from typing import Any

import msgspec
from msgspec.structs import astuple

from headrace.columns import Rows
from headrace.http.response import Response
from headrace.values.json import exact_decoder, from_json_column

_FEWEST_ROWS = 50


class TableParser:
    """Gives what `Response.json` gives, except that the list at `path` may come as Rows.

    It takes its shape from an earlier answer, and puts the fields in the order of that.
    """

    def __init__(self, path: Sequence[str | int]) -> None:
        self._path = path
        self._decoder: msgspec.json.Decoder[Any] | None = None

    def parse(self, response: Response) -> Any:
        if self._decoder:
            with contextlib.suppress(ValueError, RecursionError, InvalidOperation):
                return _unpacked(self._decoder.decode(response.body), self._path)
        answer = response.json()
        try:
            self._decoder = exact_decoder(_type_of(answer, self._path))
        except ValueError:  # also for a name that a struct cannot have
            self._decoder = None
        return answer


def _type_of(value: Any, path: Sequence[str | int]) -> Any:
    if path and isinstance(value, dict) and path[0] in value:
        inner = _type_of(value[path[0]], path[1:])
        return _struct({name: inner if name == path[0] else Any for name in value})
    if not path and isinstance(value, list) and len(value) >= _FEWEST_ROWS:
        first, last = value[0], value[-1]
        if first and type(first) is type(last) is dict and first.keys() == last.keys():
            # Fractions are left for `from_json_column`.
            row: Any = _struct({n: msgspec.Raw if type(first[n]) is float else Any for n in first})
            return list[row]
    raise ValueError


def _struct(types: dict[str, Any]) -> type[msgspec.Struct]:
    """It fits an object with exactly these names."""
    names = {f"field{index}": name for index, name in enumerate(types)}
    fields = [(field, types[name]) for field, name in names.items()]
    return msgspec.defstruct("Shape", fields, rename=names, forbid_unknown_fields=True, gc=False)


def _unpacked(value: Any, path: Sequence[str | int]) -> Any:
    if path:
        fields = dict(zip(value.__struct_encode_fields__, astuple(value), strict=True))
        return fields | {path[0]: _unpacked(fields[path[0]], path[1:])}
    if not value:
        return value
    names = value[0].__struct_encode_fields__
    cells: list[Any] = reduce(iadd, map(astuple, value), [])
    columns = (cells[index :: len(names)] for index in range(len(names)))
    parsed = (from_json_column(own) if type(own[0]) is msgspec.Raw else own for own in columns)
    return Rows(dict(zip(names, parsed, strict=True)))
