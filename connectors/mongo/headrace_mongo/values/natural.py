"""The driver's values as those that a record holds, with their hints. It works by column."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from functools import cache
from itertools import accumulate, chain, pairwise, repeat, starmap
from operator import attrgetter, sub
from types import NoneType
from typing import Any
from uuid import UUID

from bson import (
    Binary,
    Code,
    DatetimeMS,
    DBRef,
    Decimal128,
    Int64,
    MaxKey,
    MinKey,
    ObjectId,
    Regex,
    Timestamp,
)

from headrace import Rows
from headrace.columns import group_indexes, is_uniform, select
from headrace.record import Fields
from headrace.values import to_json
from headrace.values.convert import EPOCH
from headrace_mongo.values.decimals import from_decimal128
from headrace_mongo.values.raw import SYMBOL, UNDEFINED, Opaque, as_opaque

type Hints = str | list[str]
"""As JSON: one for a whole column, or one for each value."""
type Column = tuple[Sequence[Any], Hints]

_NO_HINT = "0"
_PLAIN = frozenset({str, int, bool, NoneType})
_NAIVE_EPOCH = EPOCH.replace(tzinfo=None)


def naturalize(documents: Sequence[Fields]) -> tuple[Sequence[Fields], Hints]:
    """Documents that have the same fields come as Rows."""
    spell = cache(_object_hint)
    rows = Rows.if_alike(documents)
    if not isinstance(rows, Rows):
        values, hints = _flattened(list(map(dict.values, documents)))
        natural = list(map(dict, map(zip, documents, values)))
        return natural, list(map(spell, map(tuple, documents), hints))
    names = tuple(rows.columns)
    columns, by_field = zip(*map(_column, rows.columns.values()), strict=True)
    rows = Rows(dict(zip(names, columns, strict=True)))
    if set(map(type, by_field)) == {str}:
        return rows, spell(names, by_field)
    by_row = zip(*(each(hints, len(rows)) for hints in by_field), strict=True)
    return rows, list(map(spell, repeat(names), by_row))


def each(hints: Hints, count: int) -> list[str]:
    return [hints] * count if isinstance(hints, str) else hints


def _column(values: Sequence[Any]) -> Column:
    kinds = set(map(type, values))
    if kinds <= _PLAIN:
        return values, _NO_HINT
    if len(kinds) == 1:
        return _CONVERTERS[kinds.pop()](values)
    natural, hints = list(values), [_NO_HINT] * len(values)
    for kind, indexes in group_indexes(map(type, values)).items():
        if kind not in _PLAIN:
            converted, own = _CONVERTERS[kind](select(values, indexes))
            for index, value, hint in zip(indexes, converted, each(own, len(indexes)), strict=True):
                natural[index], hints[index] = value, hint
    # A null is null under any hint but undefined's, and so documents with nulls share theirs.
    is_nullable = len(kinds) == 2 and NoneType in kinds and Opaque not in kinds
    return natural, own if is_nullable and isinstance(own, str) else hints


def _flattened(groups: Sequence[Any]) -> tuple[Iterable[Sequence[Any]], Iterable[tuple[str, ...]]]:
    """Converts the items of all groups as one column, and divides them again."""
    natural, hints = _column(list(chain.from_iterable(groups)))
    cuts = list(starmap(slice, pairwise(accumulate(map(len, groups), initial=0))))
    return map(natural.__getitem__, cuts), map(tuple(each(hints, len(natural))).__getitem__, cuts)


def _objects(values: Sequence[Fields]) -> Column:
    natural, hints = naturalize(values)
    return list(natural), hints


def _arrays(values: Sequence[list[Any]]) -> Column:
    if set(map(type, chain.from_iterable(values))) <= _PLAIN:
        return values, _NO_HINT
    natural, hints = _flattened(values)
    return list(natural), list(map(cache(_array_hint), hints))


def _object_hint(names: tuple[str, ...], hints: tuple[str, ...]) -> str:
    quoted = map(bytes.decode, map(to_json, names))
    return "{" + ",".join(map(":".join, zip(quoted, hints, strict=True))) + "}"


def _array_hint(hints: tuple[str, ...]) -> str:
    return "[" + ",".join(hints[:1] if is_uniform(hints) else hints) + "]"


def _object_ids(values: Sequence[ObjectId]) -> Column:
    return list(map(bytes.hex, map(attrgetter("binary"), values))), '"o"'


def _dates(values: Sequence[datetime]) -> Column:
    """Several times quicker than `replace`, or than having the driver add the zone."""
    return list(map(EPOCH.__add__, map(sub, values, repeat(_NAIVE_EPOCH)))), '"t"'


def _decimal(value: Decimal128) -> tuple[Decimal | str, str]:
    """JSON keeps a number's digits, but not the way in which its exponent is written."""
    number = from_decimal128(value)
    text = str(number)
    if text in ("-0", "-NaN", "sNaN", "-sNaN"):
        return text, "m"
    return number, f"m{number.as_tuple().exponent}" if "E" in text else "m"


def _binary(value: Binary) -> tuple[UUID | bytes, str]:
    if (value.subtype, len(value)) == (4, 16):
        return UUID(bytes=bytes(value)), "u"
    return bytes(value), f"b{value.subtype}"


def _regex(value: Regex[str]) -> tuple[str, str]:
    flags = as_opaque(Regex("", value.flags)).data[1:-1].decode()
    return f"/{value.pattern}/{flags}", "r"


def _code(value: Code) -> tuple[str | bytes, str]:
    return (str(value), "js") if value.scope is None else _opaque(as_opaque(value))


def _opaque(value: Opaque) -> tuple[Any, str]:
    if value.kind == SYMBOL:
        return value.data[4:-1].decode(), "y"
    return (None, "v") if value.kind == UNDEFINED else (value.data, f"x{value.kind}")


def _one_by_one(convert: Callable[[Any], tuple[Any, str]]) -> Callable[[Sequence[Any]], Column]:
    def converter(values: Sequence[Any]) -> Column:
        natural, codes = zip(*map(convert, values), strict=True)
        hints = [f'"{code}"' for code in (codes[:1] if is_uniform(codes) else codes)]
        return list(natural), hints[0] if len(hints) == 1 else hints

    return converter


_CONVERTERS: dict[type, Callable[[Sequence[Any]], Column]] = {
    dict: _objects,
    list: _arrays,
    DBRef: lambda values: _objects([dict(value.as_doc()) for value in values]),
    ObjectId: _object_ids,
    datetime: _dates,
    float: lambda values: (values, '"d"'),
    bytes: lambda values: (values, '"b"'),
    Int64: lambda values: (list(map(int, values)), '"l"'),
    DatetimeMS: lambda values: (list(map(int, values)), '"ms"'),
    Timestamp: lambda values: ([{"t": v.time, "i": v.inc} for v in values], '"ts"'),
    MinKey: lambda values: (["MinKey"] * len(values), '"k"'),
    MaxKey: lambda values: (["MaxKey"] * len(values), '"k"'),
    Decimal128: _one_by_one(_decimal),
    Binary: _one_by_one(_binary),
    Code: _one_by_one(_code),
    Regex: _one_by_one(_regex),
    Opaque: _one_by_one(_opaque),
}
