"""Values and names that connectors tend to get wrong."""

from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Any, Final
from uuid import UUID

from headrace.record import COLLECTION, Fields, Operation, Record

TEXTS: Final = [
    "",
    " padded ",
    "007",
    "1.10",
    "1e5",
    "null",
    "two\nlines\r\nor three",
    'a "quote", a comma; a\ttab and a \\',
    "'); DROP TABLE rows; --",
    "{{ .Key }} ${HOME} %s",
    "žluťoučký 日本語 \N{PILE OF POO}\N{LINE SEPARATOR}",
    "x" * 300_000,
]
JSON_VALUES: Final[list[Any]] = [
    *TEXTS,
    None,
    True,
    0,
    2**53 + 1,
    2**63 - 1,
    -(2**63),
    10**40,
    0.1,
    Decimal("1.10"),
    Decimal("0.12345678901234567890123456789"),
    [],
    {},
    {"list": [1, None, {"deep": "er"}]},
]
VALUES: Final[list[Any]] = [
    *JSON_VALUES,
    "nul\0inside",
    float("nan"),
    float("-inf"),
    b"\x00\xff\n",
    UUID("0f8fad5b-d9cb-469f-a165-70867728950e"),
    date(1, 1, 1),
    time(23, 59, 59, 999_999),
    datetime(2027, 1, 2, 3, 4, 5, 6),
    datetime(1969, 12, 31, 23, 59, 59, tzinfo=UTC),
    datetime(2027, 1, 2, tzinfo=timezone(timedelta(hours=5, minutes=45))),
    timedelta(days=-1, microseconds=1),
]
NAMES: Final = [
    "with space",
    "select",
    "MixedCase",
    "dotted.name",
    "$where",
    "q\"uo'te",
    "ünï",
    "1st",
]


def rows(ids: range) -> list[Fields]:
    return [{"id": number, "value": f"value {number}"} for number in ids]


def record(row: Fields, operation: Operation = Operation.CREATE) -> Record:
    """A record for the row, keyed by its id. Its position is set when it is sent."""
    after = None if operation is Operation.DELETE else row
    return Record(b"", operation, {COLLECTION: "rows"}, {"id": row["id"]}, None, after)
