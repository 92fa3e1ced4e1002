"""The values that a template handles, and how each turns into text.

Text is `str`. Bytes that are not UTF-8 travel in it as surrogate escapes, so that they come out
as they went in.
"""

from decimal import Decimal
from typing import Any, Final

from headrace.batch import Batch
from headrace.record import Fields, Operation, Record
from headrace.template.errors import Unfit
from headrace.values import as_fields, to_json, to_text

MAX_DIGITS: Final = 4_000

JSON_ERRORS: Final = (TypeError, ValueError, RecursionError)
"""What the JSON encoder raises for a value that it cannot write."""

OPERATION_NAMES: Final = {operation: str(operation) for operation in Operation}

Number = int | float | Decimal


class _Missing:
    def __bool__(self) -> bool:
        return False


MISSING: Final = _Missing()
"""The value of a field that is not there, which is not the same as null."""

_KINDS: dict[type, str] = {
    _Missing: "a missing value",
    type(None): "null",
    bool: "a boolean",
    **dict.fromkeys((int, float, Decimal), "a number"),
    str: "text",
    bytes: "raw data",
    dict: "structured data",
    **dict.fromkeys((list, tuple), "a list"),
    Operation: "an operation",
    Record: "a record",
}


def kind_of(value: Any) -> str:
    """What messages call this sort of value."""
    known = (_KINDS[base] for base in type(value).__mro__ if base in _KINDS)
    return next(known, f"a {type(value).__name__}")


def is_nothing(value: Any) -> bool:
    return value is None or value is MISSING


def is_number(value: Any) -> bool:
    return isinstance(value, Number) and not isinstance(value, bool)


def existing(value: Any) -> Any:
    """Refuses a missing value."""
    if value is MISSING:
        raise Unfit("is missing")
    return value


def present(value: Any) -> Any:
    """Refuses a missing value and null."""
    if value is None:
        raise Unfit("is null")
    return existing(value)


def as_text(value: Any) -> str:
    """The value as it prints."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, bool):  # what every condition prints, so worth sparing the encoder
        return "true" if value else "false"
    if isinstance(value, Operation):
        return OPERATION_NAMES[value]
    if isinstance(value, Record):
        return as_json(value)
    try:
        return to_text(present(value))
    except JSON_ERRORS:
        raise Unfit("has no JSON form") from None


def as_bytes(value: Any) -> bytes:
    """The bytes that the value prints as."""
    if isinstance(value, bytes):
        return value
    try:
        return (value if type(value) is str else as_text(value)).encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        raise Unfit("is not valid Unicode") from None


def as_utf8(value: Any) -> bytes:
    """Like `as_bytes`, for output that has to be text."""
    data = as_bytes(value)
    try:
        data.decode()
    except UnicodeDecodeError:
        raise Unfit("is not UTF-8 text: pass it through `b64enc`") from None
    return data


def as_json(value: Any) -> str:
    try:
        if isinstance(value, Record):
            return record_json_lines(Batch.of([value]))[:-1].decode()
        return to_json(str(value) if isinstance(value, Operation) else existing(value)).decode()
    except JSON_ERRORS:
        raise Unfit("has no JSON form") from None


def record_json_lines(records: Batch) -> bytes:
    # Imported late, because the record formats are themselves built on templates.
    from headrace.formats.opencdc import encode_lines

    return encode_lines(records)


def bounded(number: Number) -> Number:
    """Refuses a number that cannot be written out in full: a short 1e999999999 fills the memory."""
    exact = Decimal(number)
    if not exact.is_finite():
        raise Unfit("needs a finite number")
    if exact.adjusted() >= MAX_DIGITS:
        raise Unfit(f"needs a number of at most {MAX_DIGITS:,} digits")
    return number


def fields_of(value: Any) -> Fields:
    """The fields of structured data, or of the JSON object in raw data. Nothing has no fields."""
    if isinstance(value, dict):
        return value
    if is_nothing(value):
        return {}
    if not isinstance(value, bytes):
        raise Unfit(f"looks for a field in {kind_of(value)}")
    if (fields := as_fields(value)) is None:
        raise Unfit("looks for a field in raw data that is not a JSON object")
    return fields
