"""From the JSON of Kafka Connect's values to real ones, as their schemas say."""

import base64
import contextlib
import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from itertools import repeat
from typing import Any
from uuid import UUID

from headrace.jvm.machine import java
from headrace.values import from_json

Convert = Callable[[Any], Any]
"""For a value that is not null. What Python's type cannot hold, such as a date BC, becomes text."""

_EPOCH = datetime(1970, 1, 1)
_DAY_MICROS = 86_400_000_000
_DECIMAL_COLUMN = re.compile(r"_?(NUMERIC|NUMBER|DECIMAL|DEC|FIXED|(SMALL)?MONEY)\b")
_FINER_THAN_MICROS = re.compile(r"\.\d{6}0*[1-9]")
_NOT_FINITE = {"NAN": "NaN", "POSITIVE_INFINITY": "Infinity", "NEGATIVE_INFINITY": "-Infinity"}
# What Debezium makes of PostgreSQL's infinities. A date's sign says nothing.
_INFINITE_DATES = {"5877611-06-21": "infinity", "5877611-06-22": "-infinity"}
_FAR = 9 * 10**18


def convert_all(convert: Convert | None, values: Sequence[Any]) -> Sequence[Any]:
    if not convert:
        return values
    if quick := _QUICK.get(convert):
        with contextlib.suppress(ArithmeticError, TypeError, ValueError):
            return quick(values)
    if None in values:
        return [None if value is None else convert(value) for value in values]
    return list(map(convert, values))


def column_type(schema: Any) -> str:
    """The database's own name for the type, if Debezium has passed it on."""
    return _parameter(schema, "__debezium.source.column.type").upper()


def field_converters(struct_schema: Any) -> dict[str, Convert | None]:
    return {str(field.name()): converter(field.schema()) for field in struct_schema.fields()}


def converter(schema: Any, column: str = "") -> Convert | None:
    """None where the JSON is the value already."""
    if schema is None:
        return None
    kind, name = str(schema.type().name()), str(schema.name() or "")
    column = column_type(schema) or column
    if name == "org.apache.kafka.connect.data.Decimal":
        scaled = partial(_scaled, scale=int(_parameter(schema, "scale")))
        return _unscaled if column.startswith(("BIGINT", "SERIAL")) else scaled
    if name in _BY_NAME:
        return _BY_NAME[name]
    if kind == "STRING" and _DECIMAL_COLUMN.match(column):
        return _decimal
    if kind == "ARRAY" and (item := converter(schema.valueSchema(), column)):
        return partial(convert_all, item)
    if kind == "STRUCT" and any((fields := field_converters(schema)).values()):
        return partial(convert_row, fields)
    return _BY_KIND.get(kind)


def convert_row(fields: dict[str, Convert | None], row: dict[str, Any]) -> dict[str, Any]:
    return {name: convert_all(fields.get(name), [value])[0] for name, value in row.items()}


def _parameter(schema: Any, name: str) -> str:
    return str((schema.parameters() and schema.parameters().get(name)) or "")


def _decimal(text: str) -> Decimal:
    return Decimal(_NOT_FINITE.get(text, text))


def _unscaled(text: str) -> int:
    return int.from_bytes(base64.b64decode(text), signed=True)


def _scaled(text: str, scale: int) -> Decimal:
    return Decimal(f"{_unscaled(text)}E{-scale}")


def _json(text: str) -> Any:
    """A scalar stays JSON text, or `null` and `"1"` could not be told from NULL and 1."""
    return from_json(text) if text.lstrip()[:1] in ("{", "[") else text


def _date(days: int) -> date | str:
    try:
        return date.fromordinal(_EPOCH.toordinal() + days)
    except ValueError, OverflowError:
        text = str(java("java.time.LocalDate").ofEpochDay(days))
        return _INFINITE_DATES.get(text[1:], text)


def _timestamp(per_second: int, count: int) -> datetime | str:
    micros, finer = divmod(count * 1_000_000, per_second)
    try:
        if not finer:
            return _EPOCH + timedelta(0, 0, micros)
    except OverflowError:
        if abs(count) > _FAR:
            return "infinity" if count > 0 else "-infinity"
    seconds, nanos = divmod(count * 10**9 // per_second, 10**9)
    utc = java("java.time.ZoneOffset").UTC
    return str(java("java.time.LocalDateTime").ofEpochSecond(seconds, nanos, utc))


def _time(per_second: int, count: int) -> time | str:
    """MySQL's can be negative or longer than a day."""
    micros, finer = divmod(count * 1_000_000, per_second)
    if 0 <= micros < _DAY_MICROS and not finer:
        return (_EPOCH + timedelta(0, 0, micros)).time()
    seconds, nanos = divmod(abs(count) * 10**9 // per_second, 10**9)
    text = f"{'-' * (count < 0)}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return text + f".{nanos:09}".rstrip("0").rstrip(".")


def _iso(parse: Convert, false_zone: str, text: str) -> Any:
    text = text.removesuffix(false_zone)
    try:
        return text if len(text) > 15 and _FINER_THAN_MICROS.search(text) else parse(text)
    except ValueError:
        return text


def _zoned_timestamps(texts: Sequence[str]) -> list[datetime]:
    if max(map(len, texts)) > len("2000-01-01T00:00:00.000000Z"):
        raise ValueError("it may be finer than microseconds")
    return list(map(datetime.fromisoformat, texts))


def _micro_timestamps(counts: Sequence[int]) -> list[datetime]:
    return list(map(_EPOCH.__add__, map(timedelta, repeat(0), repeat(0), counts)))


_BY_KIND: dict[str, Convert] = {"BYTES": base64.b64decode, "FLOAT32": float, "FLOAT64": float}
_UNITS = {"": 10**3, "Micro": 10**6, "Nano": 10**9}
_BY_NAME: dict[str, Convert] = {
    **{f"io.debezium.time.{name}Time": partial(_time, unit) for name, unit in _UNITS.items()},
    **{f"io.debezium.time.{n}Timestamp": partial(_timestamp, unit) for n, unit in _UNITS.items()},
    "io.debezium.time.Date": _date,
    "io.debezium.time.ZonedTime": partial(_iso, time.fromisoformat, ""),
    "io.debezium.time.ZonedTimestamp": partial(_iso, datetime.fromisoformat, ""),
    "io.debezium.time.IsoDate": partial(_iso, date.fromisoformat, "Z"),
    "io.debezium.time.IsoTime": partial(_iso, time.fromisoformat, "Z"),
    "io.debezium.time.IsoTimestamp": partial(_iso, datetime.fromisoformat, "Z"),
    "io.debezium.data.Json": _json,
    "io.debezium.data.Uuid": UUID,
    "io.debezium.data.VariableScaleDecimal": lambda parts: _scaled(parts["value"], parts["scale"]),
    "org.apache.kafka.connect.data.Date": _date,
    "org.apache.kafka.connect.data.Time": partial(_time, 1000),
    "org.apache.kafka.connect.data.Timestamp": partial(_timestamp, 1000),
}
_QUICK: dict[Convert, Callable[[Sequence[Any]], list[Any]]] = {
    _decimal: lambda texts: list(map(Decimal, texts)),
    _BY_NAME["io.debezium.time.ZonedTimestamp"]: _zoned_timestamps,
    _BY_NAME["io.debezium.time.MicroTimestamp"]: _micro_timestamps,
}
"""For a whole column. Each raises at a null, and at anything unusual."""
