"""Numbers, text and the like, refused where PostgreSQL would round or cut them unseen.

Each converter raises ValueError with words that can follow a field's name. Its `quick` form takes
a column with no nulls, and gives None where the values must be looked at one by one.
"""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple
from uuid import UUID

import msgspec

from headrace.values import convert, to_json, to_json_lines

type Quick = Callable[[Sequence[Any], set[type]], Sequence[Any] | None]

_HEX = re.compile(r"\\x(?:[0-9a-f]{2})*+")
_MONEY = re.compile(r"-?\$\d{1,3}(?:,\d{3})*\.\d\d")
_MOST_MONEY = Decimal(2**63) / 100
_NUMBERS = {int, float, Decimal, str}
_FLAGS = {"t": True, "f": False}


class Converter(NamedTuple):
    one: Callable[[Any], Any]
    quick: Quick = lambda values, types: None


def _as_they_are(kind: type) -> Quick:
    return lambda values, types: values if types == {kind} else None


def integer(lowest: int, highest: int) -> Converter:
    def one(value: Any) -> int:
        if not lowest <= (number := convert.to_int(value)) <= highest:
            raise ValueError("is out of range")
        return number

    def quick(values: Sequence[Any], types: set[type]) -> Sequence[Any] | None:
        if types == {str} and list(map(str, numbers := list(map(int, values)))) == list(values):
            values, types = numbers, {int}
        return (
            values if types == {int} and lowest <= min(values) <= max(values) <= highest else None
        )

    return Converter(one, quick)


def numeric(modifier: int) -> Converter:
    if modifier < 0:
        return Converter(convert.to_decimal, _spelled_with(1000, 1000))
    precision, scale = (modifier - 4) >> 16, ((modifier - 4) & 0x7FF ^ 1024) - 1024
    limit = Decimal(10) ** (precision - scale)

    def one(value: Any) -> Decimal:
        number = _within_scale(convert.to_decimal(value), scale)
        if not number.is_nan() and number.copy_abs() >= limit:
            raise ValueError("is out of range")
        return number

    is_usual = 0 <= scale < precision
    return Converter(one, _spelled_with(precision - scale, scale)) if is_usual else Converter(one)


def _within_scale(number: Decimal, scale: int) -> Decimal:
    _, digits, exponent = number.as_tuple()
    if isinstance(exponent, int) and exponent < -scale and any(digits[exponent + scale :]):
        raise ValueError("has more decimal places than its column holds")
    return number


def _spelled_with(whole_digits: int, places: int) -> Quick:
    fraction = rf"(?:\.\d{{1,{places}}})?" if places else ""
    number = rf"-?(?:0|[1-9]\d{{0,{whole_digits - 1}}}){fraction}"
    return _spelled_as(rf'{number}|"{number}"', _NUMBERS)


def _spelled_as(pattern: str, kinds: set[type]) -> Quick:
    """One match over the JSON of the whole column."""
    matches = re.compile(rf"\[(?:(?:{pattern})[,\]])++".encode()).fullmatch
    return lambda values, types: values if types <= kinds and matches(to_json(values)) else None


def _money(value: Any) -> Decimal:
    if isinstance(value, str) and _MONEY.fullmatch(value):
        value = re.sub("[$,]", "", value)
    number = _within_scale(convert.to_decimal(value), 2)
    if not number.is_finite() or not -_MOST_MONEY <= number < _MOST_MONEY:
        raise ValueError("is out of range")
    return number.quantize(Decimal("0.01"))  # it takes no exponent


def text(longest: int | None = None, *, padded: bool = False) -> Converter:
    def one(value: Any) -> str:
        string = convert.to_str(value).rstrip(" " if padded else "")
        if "\0" in string:
            raise ValueError("holds a NUL character, which PostgreSQL cannot store")
        if longest and len(string) > longest:
            raise ValueError("is too long")
        return string

    def quick(values: Sequence[Any], types: set[type]) -> Sequence[Any] | None:
        if types != {str} or "\0" in "".join(values):
            return None
        if longest and max(map(len, values)) > longest:
            return None
        return [value.rstrip(" ") for value in values] if padded else values

    return Converter(one, quick)


TEXT = text()


def short_text(pattern: bytes) -> Converter:
    """For the types that are cut after some number of bytes."""

    def one(value: Any) -> str:
        string: str = TEXT.one(value)
        if not re.fullmatch(pattern, string.encode(), re.DOTALL):
            raise ValueError("is too long")
        return string

    return Converter(one)


def _boolean(value: Any) -> bool:
    return convert.to_bool(_FLAGS.get(value, value) if isinstance(value, str) else value)


def _bytea(value: Any) -> str:
    is_hex = isinstance(value, str) and _HEX.fullmatch(value)  # which base64 never is
    return value if is_hex else "\\x" + convert.to_bytes(value).hex()


def _json(value: Any) -> Any:
    """Text is taken for JSON, as the source gives it. The server checks that it is."""
    return TEXT.one(value) if isinstance(value, str | bytes) else to_json(value).decode()


def _documents(values: Sequence[Any], types: set[type]) -> Sequence[Any] | None:
    if types <= {dict, list}:
        return to_json_lines(values).decode().split("\n")[:-1]
    return TEXT.quick(values, types)


def _uuids(values: Sequence[Any], types: set[type]) -> Sequence[Any] | None:
    return msgspec.convert(values, list[UUID]) if types <= {str, UUID} else None


BOOLEAN = Converter(_boolean, _as_they_are(bool))
BYTEA = Converter(_bytea)
DOUBLE = Converter(convert.to_float, _as_they_are(float))
JSON = Converter(_json, _documents)
MONEY = Converter(_money)
REAL = Converter(convert.to_float32, _spelled_as(r"-?[\d.]{1,7}", {float}))  # any six digits fit
UUIDS = Converter(convert.to_uuid, _uuids)
