"""Avro schemas for `autoRegister`, read off the values.

These stay in a registry for other readers, so they are built to evolve. Those of
`headrace.wire.avro` only cross one wire, and fit one row exactly.
"""

from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from itertools import chain
from typing import Any
from uuid import UUID

from headrace.record import Fields
from headrace.wire.avro.inference import NAME

_MOST_REMEMBERED = 10_000
_USUAL_PRECISION = 38
_SCALARS: dict[type, Any] = {
    bool: "boolean",
    int: "long",
    float: "double",
    str: "string",
    bytes: "bytes",
    UUID: {"type": "string", "logicalType": "uuid"},
    date: {"type": "int", "logicalType": "date"},
    time: {"type": "long", "logicalType": "time-micros"},
}


class Inference:
    """Every field may be null, and a null keeps its field's last type, so that versions are few."""

    def __init__(self) -> None:
        self._last: dict[str, list[Any]] = {}

    def schema(self, fields: Fields) -> Any:
        """Raises ValueError."""
        if len(self._last) > _MOST_REMEMBERED:
            self._last.clear()
        return self._record("record", [fields])

    def _record(self, path: str, rows: Sequence[Fields]) -> Any:
        fields = []
        for name in sorted(set(chain.from_iterable(rows))):
            if not NAME.fullmatch(name):
                raise ValueError(f'has a field "{name}", which is not a name that Avro allows')
            union = self._union(f"{path}.{name}", [row.get(name) for row in rows])
            fields.append({"name": name, "type": union, "default": None})
        return {"type": "record", "name": path, "fields": fields}

    def _union(self, path: str, values: Sequence[Any]) -> list[Any]:
        by_kind: dict[type, list[Any]] = {}
        for value in values:
            if value is not None:
                by_kind.setdefault(type(value), []).append(value)
        if by_kind:
            branches = [self._branch(path, alike) for alike in by_kind.values()]
            bases = {one["type"] if isinstance(one, dict) else one for one in branches}
            if len(bases) < len(branches):
                raise ValueError("has a list of types that no Avro union can tell apart")
            self._last[path] = sorted(branches, key=str)
        return ["null", *self._last.get(path, ["string"])]

    def _branch(self, path: str, values: Sequence[Any]) -> Any:
        match values[0]:
            case dict():
                return self._record(path, values)
            case list() | tuple():
                items = self._union(f"{path}.item", list(chain.from_iterable(values)))
                return {"type": "array", "items": items}
            case datetime(tzinfo=zone):
                return {
                    "type": "long",
                    "logicalType": f"{'' if zone else 'local-'}timestamp-micros",
                }
            case Decimal():
                return _decimal(values)
        return _SCALARS.get(type(values[0]), "string")


def _decimal(numbers: Sequence[Decimal]) -> Any:
    if not all(number.is_finite() for number in numbers):
        raise ValueError("has a decimal that is not finite")
    scale = max(0, *(-int(number.as_tuple().exponent) for number in numbers))
    precision = max(_USUAL_PRECISION, scale + max(0, *map(Decimal.adjusted, numbers)) + 1)
    if precision > 1000:
        raise ValueError("has a decimal of over 1,000 digits")
    return {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}
