"""Converts values to what an Avro schema asks for, or says why they do not fit."""

from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from types import NoneType
from typing import Any
from uuid import UUID

from headrace.values import convert

type Conformer = Callable[[Any], Any]
"""Gives a value as fastavro wants it. By itself, fastavro writes 1.7 to an int as 1."""

_UNITS = {"millis": timedelta(milliseconds=1), "micros": timedelta(microseconds=1)}
_NATURAL: dict[str, type | tuple[type, ...]] = {
    "null": NoneType,
    "boolean": bool,
    "int": int,
    "long": int,
    "float": float,
    "double": float,
    "string": str,
    "enum": str,
    "bytes": bytes,
    "fixed": bytes,
    "array": (list, tuple),
    "map": dict,
    "record": dict,
    "error": dict,
    "decimal": Decimal,
    "uuid": UUID,
    "date": date,
    "time": time,
    "timestamp": datetime,
    "local": datetime,
}
# The types that each logical type can stand on. Avro has any other pairing ignored.
_LOGICAL = {
    "date": ("int",),
    "decimal": ("bytes", "fixed"),
    "local-timestamp-micros": ("long",),
    "local-timestamp-millis": ("long",),
    "time-micros": ("long",),
    "time-millis": ("int",),
    "timestamp-micros": ("long",),
    "timestamp-millis": ("long",),
    "uuid": ("string",),
}


class Conformers:
    def __init__(self, named: Mapping[str, Any]) -> None:
        """`named` has the types that fastavro has parsed, by name."""
        self._named = named
        self._conformers: dict[str, Conformer] = {}

    def branches(self, schema: Any) -> list[dict[str, Any]]:
        """Each type of a union in full, or the one type of any other schema."""
        return [
            one if isinstance(one, dict) else self._named.get(one, {"type": one})
            for one in (schema if isinstance(schema, list) else [schema])
        ]

    def compile(self, schema: Any) -> Conformer:
        if isinstance(schema, list):
            return self._union(schema)
        if isinstance(schema, str) and schema in self._named:
            return partial(self._by_name, schema)  # late, since a type can hold itself
        schema = {"type": schema} if isinstance(schema, str) else schema
        if schema["type"] == "null":
            return _null
        conform = _logical(schema) or self._plain(schema)
        return lambda value: conform(_not_null(value))

    def _by_name(self, name: str, value: Any) -> Any:
        if name not in self._conformers:
            self._conformers[name] = self.compile(self._named[name])
        return self._conformers[name](value)

    def _plain(self, schema: dict[str, Any]) -> Conformer:
        match schema["type"]:
            case "record" | "error":
                return self._record(schema["fields"])
            case "array":
                item = self.compile(schema["items"])
                return lambda value: list(map(item, convert.to_list(value)))
            case "map":
                item = self.compile(schema["values"])
                return lambda value: {k: item(v) for k, v in convert.to_dict(value).items()}
            case "enum":
                return lambda value: _check(value, value in schema["symbols"], "is not in its enum")
            case "fixed":
                return lambda value: _check(
                    data := convert.to_bytes(value),
                    len(data) == schema["size"],
                    "has the wrong size",
                )
        return _PRIMITIVES.get(schema["type"]) or self.compile(schema["type"])

    def _record(self, fields: list[dict[str, Any]]) -> Conformer:
        conformers = {field["name"]: self.compile(field["type"]) for field in fields}
        required = {field["name"] for field in fields if "default" not in field}
        binary_defaults = {  # a schema spells these as text, which fastavro would try to write
            field["name"]: field["default"].encode("latin-1")
            for field in fields
            if isinstance(field.get("default"), str)
            and self.branches(field["type"])[0]["type"] in ("bytes", "fixed")
        }

        def conform(value: Any) -> Any:
            value, result = convert.to_dict(value), dict(binary_defaults)
            for name in required - value.keys():
                raise ValueError(f'lacks the field "{name}"')
            for name, item in value.items():
                if name not in conformers:
                    raise ValueError(f'has a field "{name}" that its Avro schema lacks')
                try:
                    result[name] = conformers[name](item)
                except ValueError as error:
                    raise ValueError(f'has a field "{name}" that {error}') from None
            return result

        return conform

    def _union(self, schemas: list[Any]) -> Conformer:
        branches = []
        for schema, full in zip(schemas, self.branches(schemas), strict=True):
            natural = _NATURAL[_logical_type(full).split("-")[0] or full["type"]]
            branches.append((natural, full.get("name", full["type"]), self.compile(schema)))
        if any(name == "double" for _, name, _ in branches):  # it keeps what a float would round
            branches.sort(key=lambda branch: branch[1] == "float")

        def conform(value: Any) -> Any:
            """A branch of the value's own type goes before any that would convert it."""
            problems = []
            for _, name, branch in sorted(branches, key=lambda b: not _is_natural(value, b[0])):
                try:
                    return name, branch(value)
                except ValueError as error:
                    problems += [error] * (name != "null")
            raise problems[0] if problems else ValueError("is not null")

        return conform


def _logical_type(schema: dict[str, Any]) -> str:
    name = str(schema.get("logicalType"))
    return name if schema["type"] in _LOGICAL.get(name, ()) else ""


def is_of_bytes(schema: dict[str, Any]) -> bool:
    return schema["type"] in ("bytes", "fixed") and not _logical_type(schema)


def _logical(schema: dict[str, Any]) -> Conformer | None:
    kind, _, unit = _logical_type(schema).rpartition("-")
    if unit in _UNITS:
        return partial(_count, kind, _UNITS[unit])
    if unit == "decimal":
        return partial(_decimal, schema["precision"], schema.get("scale", 0))
    if unit == "uuid":
        return convert.to_uuid
    return convert.to_date if unit == "date" else None


def _count(kind: str, unit: timedelta, value: Any) -> int:
    if type(value) is int:
        _check(value, kind != "time" or 0 <= value < timedelta(days=1) // unit, "is not in a day")
        return convert.to_int(value, 64)
    if kind == "time":
        moment = datetime.combine(convert.EPOCH, convert.to_time(value), UTC)
    elif kind == "timestamp":
        moment = convert.to_instant(value)
    else:
        moment = convert.to_datetime(value)
        moment = _check(moment, not moment.tzinfo, "has a time zone").replace(tzinfo=UTC)
    return convert.in_units(moment - convert.EPOCH, unit)


def _decimal(precision: int, scale: int, value: Any) -> Decimal:
    number = convert.to_decimal(value)
    fits = number.is_finite() and (not number or number.adjusted() < precision - scale)
    _check(number, fits, "is too large")
    scaled = Decimal(f"{number:.{scale}f}")
    return _check(scaled, scaled == number, f"has more than {scale} decimal places")


def _is_natural(value: Any, kinds: type | tuple[type, ...]) -> bool:
    return type(value) in (kinds if isinstance(kinds, tuple) else (kinds,))


def _null(value: Any) -> None:
    _check(value, value is None, "is not null")


def _not_null(value: Any) -> Any:
    return _check(value, value is not None, "is null")


def _check[T](value: T, condition: bool, problem: str) -> T:
    if not condition:
        raise ValueError(problem)
    return value


_PRIMITIVES: dict[str, Conformer] = {
    "boolean": convert.to_bool,
    "int": partial(convert.to_int, bits=32),
    "long": partial(convert.to_int, bits=64),
    "float": convert.to_float32,
    "double": convert.to_float,
    "string": convert.to_str,
    "bytes": convert.to_bytes,
}
