"""JSON that keeps every digit, in both directions."""

import contextlib
import math
from collections.abc import Sequence
from datetime import UTC, date, datetime
from decimal import Decimal, InvalidOperation
from types import NoneType
from typing import Any
from uuid import UUID

import msgspec

from headrace.record import Data, Fields

_SHORT_NUMBER = 16


def _exact_number(text: str) -> float | Decimal:
    """A float if that has the same digits; otherwise a decimal, as for 1.10."""
    number = float(text)
    # A double keeps any 15 digits, and `repr` is slow.
    is_short = (
        len(text) <= _SHORT_NUMBER and text[-1] != "0" and "e" not in text and "E" not in text
    )
    if is_short or repr(number) == text:
        return number
    exact, nearest = Decimal(text), Decimal(repr(number))
    # With an exponent, trailing zeros are only a matter of notation.
    same = exact == nearest if "e" in text.lower() else not exact.compare_total(nearest)
    return number if same else exact


_MOST_BITS = 13_288
_SHORT_TEXT = 200
_ALWAYS_FINITE = {NoneType, bool, int, str, bytes, date, datetime, UUID}
_encoder = msgspec.json.Encoder(decimal_format="number")
_decoder = msgspec.json.Decoder(float_hook=_exact_number)


def exact_decoder(kind: Any) -> msgspec.json.Decoder[Any]:
    """For a known shape. Numbers of no declared type are read as by `from_json`."""
    return msgspec.json.Decoder(kind, float_hook=_exact_number)


def from_json(text: bytes | str) -> Any:
    """Parses JSON. Raises ValueError if it is malformed."""
    try:
        return _decoder.decode(text)
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None
    except InvalidOperation:
        raise ValueError("JSON number is out of range") from None


def from_json_column(texts: Sequence[msgspec.Raw]) -> list[Any]:
    """Values that a decoder has set aside. Fractions that are all short need no look at each."""
    joined = b"[%b]" % b",".join(texts)
    ends = joined[1:-1] + b","
    are_short = (
        not ends.translate(None, b"0123456789-.,nul")
        and ends.count(b"0,") == ends.count(b".0,")
        and max(map(len, texts), default=0) <= _SHORT_NUMBER
    )
    values: list[Any] = msgspec.json.decode(joined) if are_short else from_json(joined)
    return values


def from_json_each(texts: Sequence[bytes]) -> list[Any]:
    """Raises ValueError if any is malformed."""
    try:
        return list(map(_decoder.decode, texts))
    except RecursionError, InvalidOperation:
        return list(map(from_json, texts))  # for its message


def to_json(value: Any) -> bytes:
    """The value's JSON form."""
    return to_json_lines([value])[:-1]


def to_json_lines(values: Sequence[Any]) -> bytes:
    """Each value's JSON form and a newline."""
    with contextlib.suppress(ValueError):  # msgspec refuses a non-finite decimal
        # It writes a non-finite float as null.
        if b"null" not in (lines := finite_to_json_lines(values)):
            return lines
    return finite_to_json_lines(all_finite(values))


def finite_to_json_lines(values: Sequence[Any]) -> bytes:
    """The same, for values that have been through `all_finite`."""
    return _encoder.encode_lines(values)


def all_finite(values: Sequence[Any]) -> Sequence[Any]:
    """The values, with NaN and the infinities as text wherever they are."""
    if _is_plainly_finite(values):
        return values
    kinds = set(map(type, values))
    if kinds <= _ALWAYS_FINITE or (kinds == {Decimal} and all(map(Decimal.is_finite, values))):
        return values
    if not _may_hold_non_finite(values):
        return values
    return [_spell_non_finite(value) if _may_hold_non_finite(value) else value for value in values]


def to_text(value: Any) -> str:
    """The value's JSON form, without the quotes if that is a string."""
    if isinstance(value, str):
        return value
    text = to_json(value).decode()
    return text[1:-1] if text.startswith('"') else text


def portable(value: Any) -> Any:
    """The value in a form that JSON can spell exactly. Raises ValueError if there is none."""
    if isinstance(value, int) and value.bit_length() > _MOST_BITS:
        raise ValueError("an integer has over 4,000 digits")
    if isinstance(value, datetime) and (offset := value.utcoffset()) and offset.seconds % 60:
        return value.astimezone(UTC)  # as in the local times of before the time zones
    return value


def as_fields(data: Data) -> Fields | None:
    """Structured data as it is, or the JSON object that raw data holds. Otherwise None."""
    if not isinstance(data, bytes):
        return data
    if not data.lstrip().startswith(b"{"):
        return None
    try:
        fields: Fields = from_json(data)
    except ValueError:
        return None
    return fields


def _is_plainly_finite(values: Sequence[Any]) -> bool:
    """For a column of short texts, or of numbers: several times quicker than a look at each."""
    first = values[0] if values else None
    try:
        if type(first) is str and len(first) < _SHORT_TEXT:
            "".join(values)  # fails unless all are text
            return True
        return type(first) in (int, float, bool) and math.isfinite(sum(values))
    except TypeError, ValueError, ArithmeticError:
        return False


def _may_hold_non_finite(value: Any) -> bool:
    """Searches MessagePack for an all-ones exponent or a decimal's text: quicker than a walk."""
    try:
        packed = msgspec.msgpack.encode(value)
    except OverflowError:
        return True
    return any(sign in packed for sign in (b"\xcb\x7f", b"\xcb\xff", b"NaN", b"Infinity"))


def _spell_non_finite(value: Any) -> Any:
    match value:
        case float() if not math.isfinite(value):
            return str(Decimal(value))
        case Decimal() if not value.is_finite():
            return str(value)
        case dict():
            return {name: _spell_non_finite(item) for name, item in value.items()}
        case list() | tuple():
            return [_spell_non_finite(item) for item in value]
        case _:
            return value
