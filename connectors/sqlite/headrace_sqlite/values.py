"""Values as SQLite will store them. SQLite converts on the sly, so anything lossy is refused."""

import contextlib
import math
import re
from collections.abc import Sequence
from enum import Enum
from types import NoneType
from typing import Any

from headrace.changes import BadRecord
from headrace.values import to_text

_INT64 = range(-(2**63), 2**63)
# The text that a column with a numeric affinity turns into a number.
_LOOKS_NUMERIC = re.compile(r"\s*[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?\s*", re.ASCII)


class Affinity(Enum):
    NONE = "none"
    TEXT = "text"
    INTEGER = "integer"
    REAL = "real"
    NUMERIC = "numeric"


def affinity_of(declared_type: str, strict: bool) -> Affinity:
    """SQLite's own rules, in their order."""
    declared = declared_type.upper()
    if "INT" in declared:
        return Affinity.INTEGER
    if re.search("CHAR|CLOB|TEXT", declared):
        return Affinity.TEXT
    if "BLOB" in declared or not declared or (strict and declared == "ANY"):
        return Affinity.NONE
    return Affinity.REAL if re.search("REAL|FLOA|DOUB", declared) else Affinity.NUMERIC


def from_raw(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def convert(value: Any, affinity: Affinity, field: str) -> Any:
    """Raises BadRecord if the column would not give the value back."""
    if value is None or isinstance(value, bytes):
        return value
    if affinity is Affinity.TEXT:
        return to_text(value)
    stored: Any
    if isinstance(value, int):
        stored = value if int(value) in _INT64 else to_text(value)
    else:
        stored = value if isinstance(value, float) and not math.isnan(value) else to_text(value)
    if affinity is Affinity.NONE:
        return stored
    if isinstance(stored, str):
        if affinity is Affinity.NUMERIC and not _LOOKS_NUMERIC.fullmatch(stored):
            return stored  # columns declared as DATE, UUID or JSON have this affinity
        stored = _number_spelled_as(stored)
        if affinity is not Affinity.REAL and isinstance(stored, float) and stored.is_integer():
            stored = None  # "2.0" would come back as 2
    if stored is None or not _fits(stored, affinity):
        raise BadRecord(
            f'field "{field}": a column of {affinity.value} type cannot keep the value exactly; '
            "declare it TEXT, or with no type"
        )
    return stored


def convert_column(values: Sequence[Any], affinity: Affinity, field: str) -> Sequence[Any]:
    """`convert` for each value. An integer beyond 64 bits may be left for SQLite to refuse."""
    with contextlib.suppress(TypeError, ValueError):
        "".join(values)  # by far the quickest test that all are text
        if affinity in (Affinity.NONE, Affinity.TEXT):
            return values
        numbers = list(map(int, values))
        if affinity is not Affinity.REAL and list(map(str, numbers)) == list(values):
            return numbers
    types = set(map(type, values)) - {NoneType, bytes}
    if types <= _UNCHANGED[affinity] and not (
        float in types and any(value != value for value in values)
    ):
        return values
    return [convert(value, affinity, field) for value in values]


_UNCHANGED: dict[Affinity, set[type]] = {
    Affinity.NONE: {str, int, bool, float},
    Affinity.TEXT: {str},
    Affinity.INTEGER: {int, bool},
    Affinity.REAL: {float},
    Affinity.NUMERIC: {int, bool, float},
}


def _number_spelled_as(text: str) -> int | float | None:
    """The number that prints as exactly this text. There is none for 007 or 1.10."""
    for kind in (int, float):
        with contextlib.suppress(ValueError, OverflowError):
            number: int | float = kind(text)
            if text in (str(number), to_text(number)) and math.isfinite(number):
                return number if isinstance(number, float) or number in _INT64 else None
    return None


def _fits(number: int | float, affinity: Affinity) -> bool:
    if affinity is Affinity.REAL:
        return float(number) == number
    return affinity is Affinity.NUMERIC or isinstance(number, int) or number.is_integer()
