"""A batch as MessagePack columns. `proto/headrace/v1/extensions.proto` specifies the layout."""

from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, islice, repeat, starmap
from operator import itemgetter
from types import NoneType
from typing import Any
from uuid import UUID

import msgspec
import ormsgpack

from headrace.batch import Batch
from headrace.columns import (
    DelimitedRows,
    MetadataColumns,
    NumberedPositions,
    Rows,
    is_blank,
    is_uniform,
    runs,
)
from headrace.record import NO_METADATA, Data, Metadata, Operation
from headrace.values.json import portable

_MICROSECOND = timedelta(microseconds=1)

# Type, extension code, to text, from text. datetime precedes date, of which it is a subclass.
_EXTENSIONS: list[tuple[type, int, Callable[[Any], str], Callable[[str], Any]]] = [
    (int, 1, lambda number: hex(portable(number)), lambda text: int(text, 16)),
    (Decimal, 2, str, Decimal),
    (UUID, 3, str, UUID),
    (datetime, 6, lambda moment: portable(moment).isoformat(), datetime.fromisoformat),
    (date, 4, date.isoformat, date.fromisoformat),
    (time, 5, time.isoformat, time.fromisoformat),
    (timedelta, 7, lambda d: str(d // _MICROSECOND), lambda text: int(text) * _MICROSECOND),
]
_WRITERS = {kind: (code, write) for kind, code, write, _ in _EXTENSIONS}
_READERS = {code: read for _, code, _, read in _EXTENSIONS}
_COLUMN = 8
_IN_BULK = (Decimal, UUID, datetime, date, time)
_COLUMN_READERS = {
    _WRITERS[kind][0]: msgspec.json.Decoder(list[kind | None]).decode  # type: ignore[valid-type]
    for kind in _IN_BULK
}
# Without these, ormsgpack would turn such values into plain strings.
_OPTIONS = (
    ormsgpack.OPT_PASSTHROUGH_BIG_INT
    | ormsgpack.OPT_PASSTHROUGH_DATETIME
    | ormsgpack.OPT_PASSTHROUGH_UUID
)
_OPERATIONS = {int(operation): operation for operation in Operation}


def pack(batch: Batch) -> bytes:
    """Raises TypeError for a value that a record cannot hold."""
    columns = [
        _pack_positions(batch.positions),
        bytes(batch.operations),
        *_pack_metadata(batch),
        *map(_pack_data, (batch.keys, batch.befores, batch.afters)),
    ]
    return ormsgpack.packb(columns, default=_to_extension, option=_OPTIONS)


def unpack(packed: bytes) -> Batch:
    """Raises a built-in error, of whichever kind, unless the columns make whole records."""
    columns = ormsgpack.unpackb(packed, ext_hook=_from_extension)
    positions, codes, maps, indexes, keys, befores, afters = _array(columns, 7)
    if type(codes) is not bytes:
        raise TypeError("the operations are not bytes")
    count = len(codes)
    return Batch(
        _unpack_positions(positions, count),
        [_OPERATIONS[codes[0]]] * count if is_uniform(codes) else [_OPERATIONS[c] for c in codes],
        _unpack_metadata(maps, indexes, count),
        *(_unpack_data(column, count) for column in (keys, befores, afters)),
    )


def _array(column: Any, count: int, *kinds: type) -> list[Any]:
    """The column, if it has so many items, and they are of these types where any are given."""
    if type(column) is not list or len(column) != count:
        raise ValueError(f"a column is not an array of {count} items")
    if kinds:
        _check_types(column, *kinds)
    return column


def _check_types(items: Iterable[Any], *kinds: type) -> None:
    if others := set(map(type, items)).difference(kinds):
        raise TypeError(f"a column has an item of type {others.pop().__name__}")


def _pack_positions(positions: Sequence[bytes]) -> Any:
    if not isinstance(positions, NumberedPositions):
        return list(positions)
    return {"prefixes": runs(positions.prefixes), "numbers": list(positions.numbers)}


def _unpack_positions(positions: Any, count: int) -> Sequence[bytes]:
    if not isinstance(positions, dict):
        return _array(positions, count, bytes)
    _check_types(map(itemgetter(0), positions["prefixes"]), bytes)
    prefixes = chain.from_iterable(starmap(repeat, positions["prefixes"]))
    return NumberedPositions(
        _array(list(islice(prefixes, count + 1)), count),  # a run may claim any length
        _array(positions["numbers"], count, int),
    )


def _pack_metadata(batch: Batch) -> tuple[Any, list[int] | None]:
    if isinstance(batch.metadata, MetadataColumns):
        columns = batch.metadata.columns.items()
        return {name: values[0] if is_uniform(values) else values for name, values in columns}, None
    distinct: list[dict[str, str]] = []

    def number(metadata: dict[str, str]) -> int:
        "".join(metadata.values())  # fails unless all are text
        distinct.append(metadata)
        return len(distinct) - 1

    indexes = batch.map_metadata(number)
    return distinct, indexes if len(distinct) > 1 else None


def _unpack_metadata(maps: Any, indexes: Any, count: int) -> Sequence[dict[str, str]]:
    if isinstance(maps, dict):
        columns: dict[str, Sequence[Any]] = {
            name: _array(texts, count, str, NoneType)
            if isinstance(texts, list)
            else _array([texts], 1, str, NoneType) * count
            for name, texts in maps.items()
        }
        return MetadataColumns(columns) if columns else [NO_METADATA] * count
    _check_types(chain.from_iterable(map(dict.values, maps)), str)
    metadata = list(map(Metadata, maps))
    if indexes is None:
        return _array(metadata, 1) * count
    if min(_array(indexes, count)) < 0:
        raise IndexError("a metadata index is negative")
    return list(map(metadata.__getitem__, indexes))


def _pack_data(column: Sequence[Data]) -> Any:
    if isinstance(column, DelimitedRows):
        return [column.separator, column.names, column.lines]
    if isinstance(column, Rows):
        return {name: _pack_values(values) for name, values in column.columns.items()}
    if is_blank(column):
        return None
    for kind in set(map(type, column)):
        if not issubclass(kind, bytes | dict | None):
            raise TypeError(f"data must be bytes, a dict or None, and not {kind.__name__}")
    return column if isinstance(column, list) else list(column)


def _pack_values(values: Sequence[Any]) -> Any:
    """One field of every row. If all are of one extension type, one call spells them."""
    values = values if isinstance(values, list | tuple) else list(values)
    kind = type(next((value for value in values if value is not None), None))
    if kind not in _IN_BULK or not set(map(type, values)) <= {kind, NoneType}:
        return values
    zones = map(getattr, values, repeat("tzinfo"), repeat(None))
    if kind in (datetime, time) and not set(zones) <= {None, UTC}:
        return values
    return ormsgpack.Ext(_COLUMN, bytes([_WRITERS[kind][0]]) + msgspec.json.encode(values))


def _unpack_data(column: Any, count: int) -> Sequence[Data]:
    match column:
        case None:
            return [None] * count
        case dict() if column:
            return Rows({name: _array(values, count) for name, values in column.items()})
        case [str(separator), list(names), lines] if separator:
            _check_types(names, str)
            # One cell too many would shift those of every later row.
            if set(map(str.count, _array(lines, count), repeat(separator))) != {len(names) - 1}:
                raise ValueError("a line does not have one cell for each name")
            return DelimitedRows(names, separator, lines)
    return _array(column, count, bytes, dict, NoneType)


def _to_extension(value: Any) -> ormsgpack.Ext:
    for kind in type(value).__mro__:
        if writer := _WRITERS.get(kind):
            code, write = writer
            return ormsgpack.Ext(code, write(value).encode())
    raise TypeError


def _from_extension(code: int, data: bytes) -> Any:
    if code == _COLUMN:
        return _COLUMN_READERS[data[0]](data[1:])
    return _READERS[code](data.decode())
