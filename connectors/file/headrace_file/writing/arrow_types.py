"""Columns of Python values as Arrow arrays. What no type holds exactly becomes its exact text."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import accumulate, chain
from types import NoneType
from typing import Any
from uuid import UUID

import pyarrow as pa
from pyarrow import types

from headrace.values import to_text
from headrace_file.writing.encoder import columns_of

_SIMPLE = {
    str: pa.string(),
    bool: pa.bool_(),
    bytes: pa.binary(),
    UUID: pa.uuid(),
    date: pa.date32(),
}
_DIGITS = 38
# More names than this are data, such as ids, and not columns. Deeper, some readers give up.
_MOST_FIELDS, _DEEPEST = 1000, 16


def to_array(values: Sequence[Any], known: Any, depth: int = 0) -> Any:
    """In the type that the column has had, if they fit. Otherwise in one that holds both."""
    kinds = set(map(type, values)) - {NoneType}
    if not kinds:
        return pa.nulls(len(values), known)
    array = None
    try:
        if kinds == {dict} and depth < _DEEPEST:
            array = _structs(values, known, depth)
        elif kinds == {list} and depth < _DEEPEST:
            array = _lists(values, known, depth)
        elif kinds <= {int, float, Decimal}:
            array = _numbers(values, kinds, known)
        elif len(kinds) == 1 and (own := _scalar_type(kinds.pop(), values)):
            array = pa.array(values, own) if known in (own, pa.null()) else None
    except ValueError, TypeError, OverflowError:  # as for a decimal that is a signalling NaN
        pass
    if array is None:
        array = pa.array([None if v is None else to_text(v) for v in values], pa.string())
    return array


def to_fields(columns: dict[str, Sequence[Any]], count: int, known: Any, depth: int = 0) -> Any:
    """The arrays by name: the known fields, and then the new ones."""
    kinds = {field.name: field.type for field in known}
    return {
        name: to_array(columns.get(name) or [None] * count, kinds.get(name, pa.null()), depth)
        for name in kinds | columns
    }


def widens(old: Any, new: Any) -> bool:
    """Whether the new type only adds to the old: fields, or a type where all was null."""
    if types.is_struct(old) and types.is_struct(new):
        return all(widens(field.type, new.field(field.name).type) for field in old)
    if types.is_list(old) and types.is_list(new):
        return widens(old.value_type, new.value_type)
    return bool(types.is_null(old) or old == new)


def widen(array: Any, new: Any) -> Any:
    if array.type == new:
        return array
    if types.is_null(array.type):
        return pa.nulls(len(array), new)
    if types.is_list(new):
        items = widen(array.values, new.value_type)
        return pa.ListArray.from_arrays(array.offsets, items, mask=array.is_null())
    own = {field.name: array.field(field.name) for field in array.type}
    fields = [widen(own.get(field.name, pa.nulls(len(array))), field.type) for field in new]
    return pa.StructArray.from_arrays(fields, fields=list(new), mask=array.is_null())


def _structs(values: Sequence[Any], known: Any, depth: int) -> Any:
    if not (types.is_null(known) or types.is_struct(known)):
        return None
    fields = known if types.is_struct(known) else ()
    rows = [value or {} for value in values]
    if not 0 < len({field.name for field in fields}.union(*rows)) <= _MOST_FIELDS:
        return None
    arrays = to_fields(columns_of(rows), len(rows), fields, depth + 1)
    return pa.StructArray.from_arrays(list(arrays.values()), list(arrays), mask=_nulls(values))


def _lists(values: Sequence[Any], known: Any, depth: int) -> Any:
    if not (types.is_null(known) or types.is_list(known)):
        return None
    lists = [value or () for value in values]
    inner = known.value_type if types.is_list(known) else known
    items = to_array(list(chain.from_iterable(lists)), inner, depth + 1)
    offsets = pa.array(accumulate(map(len, lists), initial=0), pa.int32())
    return pa.ListArray.from_arrays(offsets, items, mask=_nulls(values))


def _nulls(values: Sequence[Any]) -> Any:
    return pa.array([value is None for value in values], pa.bool_())


def _numbers(values: Sequence[Any], kinds: set[type], known: Any) -> Any:
    """JSON gives 2, 2.5 and 2.50 as three types, yet they belong in one column."""
    is_open = types.is_null(known) or types.is_int64(known)
    if not (is_open or types.is_float64(known) or types.is_decimal(known)):
        return None
    if kinds == {int} and is_open:
        try:
            return pa.array(values, pa.int64())
        except OverflowError:
            return _decimals(values, 0)
    if types.is_float64(known) or (is_open and float in kinds):
        if kinds == {float}:
            return pa.array(values, pa.float64())
        others = {v for v in values if type(v) is not float and v is not None}
        if all(_fits_a_float(value) for value in others):
            return pa.array([None if v is None else float(v) for v in values], pa.float64())
    return _decimals(values, known.scale if types.is_decimal(known) else 0)


def _fits_a_float(number: int | Decimal) -> bool:
    return Decimal(repr(float(number))) == number


def _decimals(values: Sequence[Any], scale: int) -> Any:
    exact = [None if v is None else Decimal(repr(v) if type(v) is float else v) for v in values]
    distinct = [number for number in exact if number is not None]
    if not all(map(Decimal.is_finite, distinct)):
        return None
    scale = max(scale, *(-int(number.as_tuple().exponent) for number in distinct))
    if scale + max(0, max(map(Decimal.adjusted, distinct)) + 1) > _DIGITS:
        return None
    return pa.array(exact, pa.decimal128(_DIGITS, scale))


def _scalar_type(kind: type, values: Sequence[Any]) -> Any:
    if kind not in (datetime, time):
        return pa.duration("us") if kind is timedelta else _SIMPLE.get(kind)
    zoned = {value.tzinfo is not None for value in values if value is not None}
    if kind is time:
        return pa.time64("us") if zoned == {False} else None
    return pa.timestamp("us", "UTC" if True in zoned else None) if len(zoned) == 1 else None
