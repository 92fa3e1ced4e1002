"""For each type in the catalog, how its values are converted, sent and compared."""

import contextlib
from collections.abc import Callable, Sequence
from enum import IntEnum, auto
from types import NoneType
from typing import Any, NamedTuple

from headrace_postgres.destination import containers, scalars, times
from headrace_postgres.destination.scalars import Converter
from headrace_postgres.destination.session import Session

FIRST_USER_OID = 16384

# `rngmultitypid` is new in PostgreSQL 14.
_TYPE = """
SELECT json_build_object(
  'cast', format_type(t.oid, -1), 'delimiter', typdelim, 'is_enum', typtype = 'e',
  'builtin', CASE WHEN typnamespace = 'pg_catalog'::regnamespace THEN typname END,
  'base', CASE WHEN typtype = 'd' THEN ARRAY[typbasetype::int8, typtypmod] END,
  'item', CASE WHEN typinput = 'array_in'::regproc THEN typelem::int8 END,
  'bound', (SELECT rngsubtype::int8 FROM pg_range r
            WHERE t.oid IN (rngtypid, (to_json(r) ->> 'rngmultitypid')::oid)),
  'fields', (SELECT json_object_agg(attname, ARRAY[atttypid::int8, atttypmod] ORDER BY attnum)
             FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped))
FROM pg_type t WHERE t.oid = $1
"""


class Equality(IntEnum):
    NONE = auto()
    """The type may have no `=`, or one that means something else, as for boxes."""
    LOOSE = auto()
    """Converted values that differ can be equal to the server."""
    EXACT = auto()


class Codec(NamedTuple):
    cast: str
    """The type without its domain or modifier, since a cast to `varchar(3)` would cut a value."""
    converter: Converter
    equality: Equality = Equality.NONE
    takes_any_text: bool = False
    """Otherwise only the server can tell whether converted text is a value of the type."""
    is_array: bool = False
    delimiter: str = ","

    def convert(self, values: Sequence[Any]) -> Sequence[Any]:
        types = set(map(type, values))
        if NoneType in types:
            converted = iter(self.convert([value for value in values if value is not None]))
            return [None if value is None else next(converted) for value in values]
        with contextlib.suppress(ValueError):
            if values and (quickly := self.converter.quick(values, types)):
                return quickly
        return list(map(self.converter.one, values))

    def is_certain(self, converted: Sequence[Any]) -> bool:
        """Whether the type is known to take these values."""
        return self.takes_any_text or str not in map(type, converted)


def _length(modifier: int) -> int | None:
    return modifier - 4 if modifier > 0 else None


_CONVERTERS: dict[str, Callable[[int], Converter]] = {
    "bool": lambda _: scalars.BOOLEAN,
    "int2": lambda _: scalars.integer(-(2**15), 2**15 - 1),
    "int4": lambda _: scalars.integer(-(2**31), 2**31 - 1),
    "int8": lambda _: scalars.integer(-(2**63), 2**63 - 1),
    "oid": lambda _: scalars.integer(0, 2**32 - 1),
    "float4": lambda _: scalars.REAL,
    "float8": lambda _: scalars.DOUBLE,
    "numeric": scalars.numeric,
    "money": lambda _: scalars.MONEY,
    "varchar": lambda modifier: scalars.text(_length(modifier)),
    "bpchar": lambda modifier: scalars.text(_length(modifier), padded=modifier > 0),
    "name": lambda _: scalars.short_text(rb".{0,63}"),
    "char": lambda _: scalars.short_text(rb".?|\\[0-3][0-7][0-7]"),
    "bytea": lambda _: scalars.BYTEA,
    "uuid": lambda _: scalars.UUIDS,
    "json": lambda _: scalars.JSON,
    "jsonb": lambda _: scalars.JSON,
    "date": lambda _: times.DATE,
    "time": lambda modifier: times.clock(modifier, zoned=False),
    "timetz": lambda modifier: times.clock(modifier, zoned=True),
    "timestamp": lambda modifier: times.timestamp(modifier, zoned=False),
    "timestamptz": lambda modifier: times.timestamp(modifier, zoned=True),
    "interval": times.interval,
}
_TEXTS = ("text", "varchar", "bpchar", "bytea")
_EXACT = (*_TEXTS, "bool", "int2", "int4", "int8", "uuid", "date", "timestamp", "timestamptz")
_LOOSE = ("numeric", "float4", "float8", "jsonb")


class Codecs:
    """By a type's OID and modifier. A type that is not known here is given text."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._known: dict[tuple[int, int], Codec] = {}

    def __call__(self, oid: int, modifier: int = -1) -> Codec:
        if (oid, modifier) not in self._known:
            self._known[oid, modifier] = self._make(self._session.value(_TYPE, str(oid)), modifier)
        return self._known[oid, modifier]

    def forget(self) -> None:
        """Any type that is not built in can be altered."""
        self._known = {key: own for key, own in self._known.items() if key[0] < FIRST_USER_OID}

    def _make(self, kind: dict[str, Any], modifier: int) -> Codec:
        cast, name = kind["cast"], kind["builtin"]
        if kind["base"]:
            return self(*kind["base"])
        if kind["item"]:
            item = self(kind["item"], modifier)
            converter = containers.array(item.converter, item.delimiter, of_arrays=item.is_array)
            return Codec(cast, converter, is_array=True)
        if kind["bound"]:
            return Codec(cast, containers.ranges(self(kind["bound"]).converter))
        if kind["fields"]:
            fields = {field: self(*type_).converter for field, type_ in kind["fields"].items()}
            return Codec(cast, containers.composite(fields))
        converter = _CONVERTERS[name](modifier) if name in _CONVERTERS else scalars.TEXT
        equality = Equality.LOOSE if name in _LOOSE else Equality.NONE
        if kind["is_enum"] or name in _EXACT:
            equality = Equality.LOOSE if (name, modifier) == ("bpchar", -1) else Equality.EXACT
        return Codec(cast, converter, equality, name in _TEXTS, delimiter=kind["delimiter"])
