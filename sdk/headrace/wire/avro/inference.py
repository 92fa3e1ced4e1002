"""The Avro type that a value has, and the value in the terms of that type."""

import re
from collections.abc import Hashable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from types import NoneType
from typing import Any, NamedTuple
from uuid import UUID

from headrace.values import to_text
from headrace.values.convert import EPOCH
from headrace.values.json import portable

Path = tuple[str, ...]
Type = Hashable
"""The name of a primitive type, or one of the classes below."""

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_MICROSECOND = timedelta(microseconds=1)
_LONGEST = 2**20  # Go's decoder refuses longer strings and bytes
_MOST_DIGITS = 76
_MOST_LEVELS = 30
_MOST_PATHS = 10_000
_PRIMITIVES: dict[type, str] = {bool: "boolean", float: "double", NoneType: "null"}


class Untypable(Exception):
    """Avro has no place for this data, or Go could not read it."""


class Logical(NamedTuple):
    base: str
    name: str
    scale: int = 0


class Array(NamedTuple):
    items: Type


class Record(NamedTuple):
    names: tuple[str, ...]
    types: tuple[Type, ...]


class Inference:
    """For one subject. It remembers enough that nulls do not make a new schema each time."""

    def __init__(self) -> None:
        self._latest: dict[Path, Type] = {}
        self._nullable: set[Path] = set()

    def of_all(self, values: list[Any], path: Path = ()) -> tuple[set[Type], list[Any]]:
        """For values that are to share a schema. What a later one teaches applies to all."""
        for _ in range(2):
            typed = [self._of(value, path) for value in values]
            if len(types := {kind for kind, _ in typed}) < 2:
                break
        return types, [prepared for _, prepared in typed]

    def _of(self, value: Any, path: Path) -> tuple[Type, Any]:
        if len(path) > _MOST_LEVELS:
            raise Untypable
        if isinstance(value, dict):
            names = tuple(value)
            if not _are_names(names):
                raise Untypable
            types, prepared = zip(*(self._field(value[n], (*path, n)) for n in names), strict=True)
            return Record(names, types), dict(zip(names, prepared, strict=True))
        if isinstance(value, list | tuple):
            types_of_items, items = self.of_all(list(value), (*path, "item"))
            if not items and isinstance(latest := self._latest.get(path), Array):
                return latest, items
            return Array(_union(types_of_items or {"string"})), items
        return _scalar(value)

    def _field(self, value: Any, path: Path) -> tuple[Type, Any]:
        if len(self._latest) > _MOST_PATHS:  # names that are data
            self._latest.clear()
            self._nullable.clear()
        if value is None:
            self._nullable.add(path)
            return frozenset(("null", self._latest.get(path, "string"))), None
        kind, value = self._of(value, path)
        self._latest[path] = kind
        stays_nullable = path in self._nullable and _is_safe_in_a_union(kind)
        return frozenset(("null", kind)) if stays_nullable else kind, value


def schema_of(kind: Type, name: str, *, logical: bool = True) -> Any:
    """Without `logical`, the schema that the prepared values fit as they are."""
    match kind:
        case Record(names, types):
            fields = [
                {"name": field, "type": schema_of(inner, f"{name}.{field}", logical=logical)}
                for field, inner in zip(names, types, strict=True)
            ]
            # A full name that ends in "long" or the like is not allowed.
            return {"type": "record", "name": f"{name}_", "fields": fields}
        case Array(items):
            return {"type": "array", "items": schema_of(items, f"{name}.item", logical=logical)}
        case frozenset():
            return [schema_of(branch, name, logical=logical) for branch in sorted(kind, key=_base)]
        case Logical(base, "decimal", scale) if logical:
            digits = {"precision": _MOST_DIGITS, "scale": scale}
            return {"type": base, "logicalType": "decimal", **digits}
        case Logical(base, logical_name):
            return {"type": base, "logicalType": logical_name} if logical else base
    return kind


def _scalar(value: Any) -> tuple[Type, Any]:
    """What has no exact Avro type travels as its text."""
    if primitive := _PRIMITIVES.get(type(value)):
        return primitive, value
    match value:
        case str() | bytes():
            if len(value) > _LONGEST // 4 and len(_encoded(value)) > _LONGEST:
                raise Untypable
            return "string" if isinstance(value, str) else "bytes", value
        case int() if -(2**63) <= value < 2**63:
            return "long", value
        case Decimal() if value.is_finite() and not (value.is_signed() and value.is_zero()):
            sign, digits, exponent = value.as_tuple()
            if isinstance(exponent, int) and -_MOST_DIGITS <= exponent <= 0:  # noqa: SIM102
                if len(digits) <= _MOST_DIGITS:
                    number = int(Decimal((sign, digits, 0)))
                    unscaled = number.to_bytes(number.bit_length() // 8 + 1, signed=True)
                    return Logical("bytes", "decimal", -exponent), unscaled
        case UUID():
            return Logical("string", "uuid"), str(value)
        case datetime():
            if value.utcoffset() == timedelta(0):  # Go would give a zone to one that has none
                return Logical("long", "timestamp-micros"), (value - EPOCH) // _MICROSECOND
        case date():
            return Logical("int", "date"), (value - EPOCH.date()).days
        case time() if not value.tzinfo:
            since_midnight = datetime.combine(EPOCH, value, UTC) - EPOCH
            return Logical("long", "time-micros"), since_midnight // _MICROSECOND
        case int() | Decimal() | time() | timedelta():
            pass
        case _:
            raise Untypable
    return "string", to_text(portable(value))


def _encoded(value: str | bytes) -> bytes:
    return value.encode() if isinstance(value, str) else value


def _union(types: set[Type]) -> Type:
    if len(types) == 1:
        return next(iter(types))
    if not all(map(_is_safe_in_a_union, types)):
        raise Untypable
    # The encoder picks a branch by the Python type of the prepared value.
    if len({_base(kind).replace("int", "long") for kind in types}) < len(types):
        raise Untypable
    return frozenset(types)


def _is_safe_in_a_union(kind: Type) -> bool:
    """Go's SDK can leave a list or a record wrapped in the name of its branch."""
    return not isinstance(kind, Array | Record)


def _base(kind: Type) -> str:
    """Sorts null first, and whole numbers before doubles, which would take them too."""
    base = kind.base if isinstance(kind, Logical) else kind
    name = base if isinstance(base, str) else type(kind).__name__
    return {"null": "", "double": "~"}.get(name, name)


@lru_cache(1024)
def _are_names(names: tuple[Any, ...]) -> bool:
    return bool(names) and all(isinstance(name, str) and NAME.fullmatch(name) for name in names)
