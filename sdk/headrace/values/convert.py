"""Converts a value to the type that a target wants, from any form that says exactly the same.

Each function raises ValueError, with words that can follow a field's name, rather than lose
something or guess. Messages never quote the value.
"""

import base64
import contextlib
import math
import re
import struct
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import Any
from uuid import UUID

import msgspec

from headrace.values.json import from_json, to_text

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# A leading zero is a digit that the number would lose, as in a postal code.
_NUMBER = re.compile(
    r"[-+]?(?:(?:0|[1-9][0-9]{0,3999})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,4})?"
)
_NON_FINITE = ("NaN", "Infinity", "-Infinity")
_BELOW_MICROSECONDS = re.compile(r"[.,]\d{6}\d*[1-9]")
# `fromisoformat` by itself reads "2027-01-31-05:00" as five o'clock, and "12.5" as 12:00:00.5.
_CLOCK = r"\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?"
_OFFSET = r"Z| ?[-+]\d\d(?::?[0-5]\d){0,2}"
_TIME = re.compile(_CLOCK, re.ASCII)
_DATETIME = re.compile(
    rf"\d{{4}}(-?)\d\d\1\d\d(?:[Tt ](?:{_CLOCK}|\d{{4}}|\d{{6}}(?:[.,]\d+)?)(?:{_OFFSET})?)?",
    re.ASCII,
)
_USUAL_DATETIME = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,6})?(?:Z|[-+]\d\d:[0-5]\d)?", re.ASCII
)
# `UUID` by itself takes whatever `int` does, such as signs and underscores.
_UUID = re.compile(r"(?:urn:uuid:)?\{?[-0-9a-fA-F]{32,36}\}?")
_FLOAT32 = struct.Struct(">f")
# The powers of two whose shortest spelling in 32 bits is not the nearest of its length.
_LOPSIDED = (1.2621775e-29, 1.5474251e26, 1.2379401e27)
_BOOLEANS: dict[Any, bool] = {
    "true": True,
    "false": False,
    "1": True,
    "0": False,
    1: True,
    0: False,
}


def to_str(value: Any) -> str:
    if not isinstance(value, bytes):
        return to_text(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise ValueError("is not UTF-8 text") from None


def to_bytes(value: Any) -> bytes:
    if isinstance(value, bytes):
        return value
    try:
        return base64.b64decode(value, validate=True)
    except TypeError, ValueError:
        raise ValueError("is neither bytes nor base64 text") from None


def to_bool(value: Any) -> bool:
    if isinstance(value, int | str):
        found = _BOOLEANS.get(value.lower() if isinstance(value, str) else value)
        if found is not None:
            return found
    raise ValueError("is neither true nor false")


def to_decimal(value: Any) -> Decimal:
    """It may be NaN or infinite."""
    if isinstance(value, float):
        return Decimal(repr(value))
    is_number = isinstance(value, Decimal | int) and not isinstance(value, bool)
    if is_number or (isinstance(value, str) and (_NUMBER.fullmatch(value) or value in _NON_FINITE)):
        return Decimal(value)
    raise ValueError("is not a number, or has leading zeros")


def to_int(value: Any, bits: int | None = None) -> int:
    if type(value) is not int:
        number = to_decimal(value)
        if not number.is_finite() or number.adjusted() > 4000 or number != int(number):
            raise ValueError("is not a whole number")
        if isinstance(value, float) and abs(value) > 2**53:
            raise ValueError("is a float too large to be an exact whole number")
        value = int(number)
    if bits and not -(1 << bits - 1) <= value < 1 << bits - 1:
        raise ValueError(f"does not fit in {bits} bits")
    return int(value)


def to_float(value: Any, *, rounding: bool = False) -> float:
    if isinstance(value, float):
        return value
    exact = to_decimal(value)
    if not exact.is_finite():
        return math.nan if exact.is_nan() else float(exact)
    number = float(exact)
    if math.isinf(number) or not (rounding or exact in (Decimal(repr(number)), Decimal(number))):
        raise ValueError("has more digits than a double holds")
    return number


def to_float32(value: Any, *, rounding: bool = False) -> float:
    """Fits if it is exactly such a float, or if one gives back all the digits that it has."""
    number = to_float(value, rounding=rounding)
    with contextlib.suppress(OverflowError):
        (narrow,) = _FLOAT32.unpack(_FLOAT32.pack(number))
        if rounding or narrow == number or math.isnan(number) or abs(number) in _LOPSIDED:
            return number
        digits = len(Decimal(repr(number)).normalize().as_tuple().digits)
        if float(f"{narrow:.{digits}g}") == number:
            return number
    raise ValueError("has more digits than a 32-bit float holds")


def to_uuid(value: Any) -> UUID:
    with contextlib.suppress(ValueError):
        if isinstance(value, UUID):
            return value
        if isinstance(value, str) and _UUID.fullmatch(value):
            return UUID(value)
        if isinstance(value, bytes):
            return UUID(bytes=value)
    raise ValueError("is not a UUID")


def to_datetime(value: Any, *, rounding: bool = False) -> datetime:
    """With a zone or without, as it was given."""
    if isinstance(value, date):
        return value if isinstance(value, datetime) else datetime.combine(value, time())
    _refuse_nanoseconds(value, rounding)
    try:
        if isinstance(value, str) and _DATETIME.fullmatch(value):
            return datetime.fromisoformat(value)
    except ValueError:
        pass
    raise ValueError("is not a date and time such as 2027-01-31T09:30:00Z")


def to_datetimes(values: Sequence[Any]) -> Sequence[datetime]:
    """`to_datetime` for a whole column, several times quicker for the usual spelling."""
    kinds = set(map(type, values))
    if kinds == {datetime}:
        return values
    if kinds == {str} and all(map(_USUAL_DATETIME.fullmatch, values)):
        with contextlib.suppress(ValueError):
            return list(map(datetime.fromisoformat, values))
    return list(map(to_datetime, values))


def to_instant(value: Any, zone: tzinfo | None = None, *, rounding: bool = False) -> datetime:
    """`zone` is that of times which name none."""
    moment = to_datetime(value, rounding=rounding)
    if moment.tzinfo:
        return moment
    if zone is None:
        raise ValueError("has no time zone")
    earlier, later = (moment.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if earlier.utcoffset() != later.utcoffset():
        raise ValueError("falls in a change of the clocks, so it needs its own offset")
    return earlier


def to_date(value: Any) -> date:
    try:
        moment = to_datetime(value)
    except ValueError:
        raise ValueError("is not a date such as 2027-01-31") from None
    if moment.time() != time() or moment.utcoffset():
        raise ValueError("has a time of day, which a date would lose")
    return moment.date()


def to_time(value: Any) -> time:
    _refuse_nanoseconds(value, False)
    if isinstance(value, str) and _TIME.fullmatch(value):
        with contextlib.suppress(ValueError):
            value = time.fromisoformat(value)
    if not isinstance(value, time) or value.tzinfo:
        raise ValueError("is not a time of day such as 09:30:00, with no zone")
    return value


def to_timedelta(value: Any) -> timedelta:
    _refuse_nanoseconds(value, False)
    try:
        return msgspec.convert(value, timedelta)
    except ValueError:
        raise ValueError("is not a duration such as PT90S") from None


def in_units(span: timedelta, unit: timedelta, *, rounding: bool = False) -> int:
    count, rest = divmod(span, unit)
    if rest and not rounding:
        raise ValueError("has a finer fraction of a second than its column holds")
    return count


def to_list(value: Any) -> list[Any]:
    value = _parsed(value)
    if not isinstance(value, list | tuple):
        raise ValueError("is not a list")
    return list(value)


def to_dict(value: Any) -> dict[str, Any]:
    value = _parsed(value)
    if not isinstance(value, dict):
        raise ValueError("is not an object")
    return value


def _parsed(value: Any) -> Any:
    """A CSV cell or a text column can hold JSON."""
    with contextlib.suppress(ValueError):
        return from_json(value) if isinstance(value, str | bytes) else value


def _refuse_nanoseconds(value: Any, rounding: bool) -> None:
    if isinstance(value, str) and not rounding and _BELOW_MICROSECONDS.search(value):
        raise ValueError("has a finer fraction of a second than its column holds")
