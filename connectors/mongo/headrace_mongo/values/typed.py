"""A record's values as the driver's: by their hints where those fit, or else by their types."""

import contextlib
import logging
import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Context, Decimal, Inexact, InvalidOperation
from functools import cache, lru_cache
from itertools import chain, repeat
from types import NoneType
from typing import Any
from uuid import UUID

from bson import Binary, Code, DatetimeMS, Int64, MaxKey, MinKey, ObjectId, Regex, Timestamp

from headrace import Rows
from headrace.record import Fields
from headrace.values import convert, from_json, to_text
from headrace_mongo.config import Timestamps
from headrace_mongo.values.decimals import to_decimal128
from headrace_mongo.values.raw import SYMBOL, UNDEFINED, Opaque, as_opaque, is_well_formed

log = logging.getLogger("headrace")

_NATIVE = frozenset({str, bool, float, bytes, NoneType})
_INT64 = range(-(2**63), 2**63)
_EXACT = Context(prec=34, Emin=-9999, Emax=9999, traps=[Inexact, InvalidOperation])
_CODE = re.compile(r"([a-z]+)(-?[0-9]{1,4})?")
_OBJECT_ID = re.compile(r"[0-9a-f]{24}")
_PATTERN = re.compile(r"/([^\0]*)/([ilmsux]*)")
_MISFIT = ValueError, TypeError, LookupError, ArithmeticError


def parse_hint(text: str | None) -> Any:
    try:
        return from_json(text) if text else None
    except ValueError:
        return None


class Typer:
    """It never fails: what BSON has no exact type for becomes its text."""

    def __init__(self, timestamps: Timestamps) -> None:
        self._timestamps = timestamps

    def rows(self, rows: Rows, hint: Any) -> Rows:
        hints = hint if isinstance(hint, dict) else {}
        columns = _in_order(rows.columns, hints)
        return Rows({name: self._column(own, hints.get(name)) for name, own in columns.items()})

    def document(self, fields: Fields, hint: Any) -> Fields:
        hints = hint if isinstance(hint, dict) else {}
        fields = _in_order(fields, hints)
        return dict(
            zip(fields, map(self.value, fields.values(), map(hints.get, fields)), strict=True)
        )

    def _column(self, values: Sequence[Any], hint: Any) -> Sequence[Any]:
        kinds = set(map(type, values))
        if (not hint and kinds <= _NATIVE) or (hint == "d" and kinds <= {float, NoneType}):
            return values
        if not hint and kinds == {int} and min(values) in _INT64 and max(values) in _INT64:
            return values
        if hint == "o" and kinds == {str} and all(map(_OBJECT_ID.fullmatch, values)):
            return list(map(ObjectId, map(bytes.fromhex, values)))
        return list(map(self.value, values, repeat(hint)))

    def value(self, value: Any, hint: Any) -> Any:
        if type(hint) is str:
            try:
                return _reader(hint)(value)
            except _MISFIT:  # a processor has changed the value
                pass
        if type(value) in _NATIVE:
            return value
        match value:
            case int() if value in _INT64:
                return value
            case dict():
                return self.document(value, hint)
            case list() | tuple():
                hints = hint if isinstance(hint, list) else []
                fits = len(hints) == len(value)
                shared = hints[0] if len(hints) == 1 else None
                return list(map(self.value, value, hints if fits else repeat(shared)))
            case int() | Decimal():
                with contextlib.suppress(ValueError):
                    return to_decimal128(Decimal(value))
            case UUID():
                return Binary.from_uuid(value)
            case date() if self._timestamps == "date":
                return convert.to_instant(value, UTC)
            case date() if self._timestamps == "exact":
                if _is_bson_date(value):
                    return value
                _tell_of_text()
        return to_text(value)


def _in_order(fields: Fields, hints: Fields) -> Fields:
    if not hints or list(fields) == list(hints):
        return fields
    return {name: fields[name] for name in chain(hints, fields) if name in fields}


def _is_bson_date(value: date) -> bool:
    in_utc = isinstance(value, datetime) and value.utcoffset() == timedelta(0)
    return in_utc and not getattr(value, "microsecond", 0) % 1000


@cache
def _tell_of_text() -> None:
    log.info('a date or timestamp that no BSON date holds exactly is text; see "timestamps"')


@lru_cache(256)
def _reader(hint: str) -> Callable[[Any], Any]:
    """The reader raises one of _MISFIT for a value that its type's natural form cannot be."""
    code, number = match.groups() if (match := _CODE.fullmatch(hint)) else ("", None)
    if number is None:
        return _READERS[code]
    return lambda value: _NUMBERED_READERS[code](value, int(number))


def _check(fits: object) -> None:
    if not fits:
        raise ValueError


def _object_id(value: str) -> ObjectId:
    _check(_OBJECT_ID.fullmatch(value))
    return ObjectId(value)


def _integer(value: Any) -> int:
    """Only what a double cannot hold travels as text."""
    number = convert.to_int(value, 64)
    _check(type(value) is int or (type(value) is str and abs(number) > 2**53))
    return number


def _double(value: Any) -> float:
    _check(type(value) is not str or value in ("NaN", "Infinity", "-Infinity"))
    return convert.to_float(value)


def _decimal(value: Any, exponent: int | None = None) -> Any:
    number = Decimal(value) if value in ("-NaN", "sNaN", "-sNaN") else convert.to_decimal(value)
    if exponent is not None:
        number = _EXACT.quantize(number, Decimal((0, (1,), exponent)))
    return to_decimal128(number)


def _date(value: Any) -> datetime:
    moment = value if type(value) is datetime else convert.to_instant(value)
    _check(_is_bson_date(moment))
    return moment


def _timestamp(value: Fields) -> Timestamp:
    _check(len(value) == 2)
    return Timestamp(value["t"], value["i"])


def _regex(value: str) -> Regex[str]:
    if not (match := _PATTERN.fullmatch(value)):
        raise ValueError
    return Regex(*match.groups())


def _undefined(value: Any) -> Opaque:
    _check(value is None)
    return Opaque(UNDEFINED, b"")


def _symbol(value: Any) -> Opaque:
    _check(type(value) is str)
    return Opaque(SYMBOL, as_opaque(value).data)


def _opaque(value: Any, kind: int) -> Opaque:
    opaque = Opaque(kind, convert.to_bytes(value))
    _check(is_well_formed(opaque))
    return opaque


_READERS: dict[str, Callable[[Any], Any]] = {
    "o": _object_id,
    "l": lambda value: Int64(_integer(value)),
    "d": _double,
    "m": _decimal,
    "t": _date,
    "ms": lambda value: DatetimeMS(_integer(value)),
    "b": convert.to_bytes,
    "u": lambda value: Binary.from_uuid(convert.to_uuid(value)),
    "ts": _timestamp,
    "r": _regex,
    "js": Code,
    "k": {"MinKey": MinKey(), "MaxKey": MaxKey()}.__getitem__,
    "y": _symbol,
    "v": _undefined,
}
_NUMBERED_READERS: dict[str, Callable[[Any, int], Any]] = {
    "m": _decimal,
    "b": lambda value, subtype: Binary(convert.to_bytes(value), subtype),
    "x": _opaque,
}
