"""Arrow's arrays as Python values, with nothing rounded. What Python cannot hold becomes text."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

import pyarrow as pa
from pyarrow import types

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_DAY = 86_400 * 10**9
_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)
_CYCLE = 146_097 * _DAY
"""400 years, after which the calendar repeats."""


def to_values(array: Any) -> list[Any]:
    kind = array.type
    if types.is_dictionary(kind):
        return to_values(array.dictionary_decode())
    if isinstance(kind, pa.BaseExtensionType) and kind != pa.uuid():
        return to_values(array.storage)
    if types.is_struct(kind):
        names = [field.name for field in kind]
        rows = zip(*map(to_values, array.flatten()), strict=True)
        return _with_nulls(array, [dict(zip(names, row, strict=True)) for row in rows])
    if types.is_fixed_size_list(kind):
        return to_values(array.cast(pa.list_(kind.value_type)))
    if types.is_list(kind) or types.is_large_list(kind) or types.is_map(kind):
        return _with_nulls(array, _collections(array))
    if types.is_temporal(kind):
        return _temporal(array)
    return list(array.to_pylist())


def _with_nulls(array: Any, values: list[Any]) -> list[Any]:
    if not array.null_count:
        return values
    pairs = zip(values, array.is_valid().to_pylist(), strict=True)
    return [value if is_valid else None for value, is_valid in pairs]


def _collections(array: Any) -> list[Any]:
    offsets = array.offsets.to_pylist()
    first = offsets[0]
    items = array.values[first : offsets[-1]]
    if not types.is_map(array.type):
        values = to_values(items)
        return [values[start - first : end - first] for start, end in pairwise(offsets)]
    pairs = list(zip(*map(to_values, items.flatten()), strict=True))
    return [_map(pairs[start - first : end - first]) for start, end in pairwise(offsets)]


def _map(pairs: list[tuple[Any, ...]]) -> Any:
    """Fields need names that are text, and that do not repeat."""
    if all(type(key) is str for key, _ in pairs) and len(fields := dict(pairs)) == len(pairs):
        return fields
    return [{"key": key, "value": value} for key, value in pairs]


def _temporal(array: Any) -> list[Any]:
    kind = array.type
    convert: Callable[[int], Any]
    if types.is_date(kind):
        unit, convert = _DAY if types.is_date32(kind) else 10**6, _date
    elif types.is_timestamp(kind):
        unit, convert = _NANOSECONDS[kind.unit], _instant if kind.tz else _moment
    else:
        unit, convert = _NANOSECONDS[kind.unit], _time if types.is_time(kind) else _duration
    counts = array.view(pa.int32() if kind.bit_width == 32 else pa.int64()).to_pylist()
    known = {count: convert(count * unit) for count in set(counts) if count is not None}
    return list(map(known.get, counts))


def _moment(nanoseconds: int, epoch: datetime = _EPOCH) -> datetime | str:
    microseconds, rest = divmod(nanoseconds, 1000)
    try:
        if not rest:
            return epoch + timedelta(0, 0, microseconds)
    except OverflowError:
        pass
    cycles, within = divmod(nanoseconds, _CYCLE)
    like = _EPOCH + timedelta(seconds=within // 10**9)
    year = like.year + 400 * cycles
    spelled = f"{year:04}" if 0 <= year <= 9999 else f"{year:+05}"
    return f"{spelled}{like:-%m-%dT%H:%M:%S}{_fraction(within)}{'Z' * bool(epoch.tzinfo)}"


def _instant(nanoseconds: int) -> datetime | str:
    return _moment(nanoseconds, _UTC_EPOCH)


def _date(nanoseconds: int) -> Any:
    moment = _moment(nanoseconds)
    return moment.partition("T")[0] if isinstance(moment, str) else moment.date()


def _time(nanoseconds: int) -> Any:
    if nanoseconds == _DAY:
        return "24:00:00"
    moment = _moment(nanoseconds)
    return moment.partition("T")[2] if isinstance(moment, str) else moment.time()


def _duration(nanoseconds: int) -> timedelta | str:
    if not nanoseconds % 1000 and abs(nanoseconds) // _DAY < timedelta.max.days:
        return timedelta(0, 0, nanoseconds // 1000)
    length = abs(nanoseconds)
    return f"{'-' * (nanoseconds < 0)}PT{length // 10**9}{_fraction(length)}S"


def _fraction(nanoseconds: int) -> str:
    return f".{nanoseconds % 10**9:09}".removesuffix("000").removesuffix(".000000")
