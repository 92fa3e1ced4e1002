"""Columns of data as objects for the JSON encoder, made without a dict for each row."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec

from headrace.columns import MetadataColumns, Rows, is_blank
from headrace.values.json import all_finite

# What msgspec cannot have in the name of a struct's field.
_AWKWARD = re.compile(r'["\\\x00-\x1f]')


def as_objects(column: Sequence[Any]) -> Sequence[Any]:
    """For `finite_to_json_lines`."""
    if not isinstance(column, Rows):
        return column if is_blank(column) else all_finite(list(column))
    is_metadata = isinstance(column, MetadataColumns)
    values = column.columns.values()
    if not (shape := _shape(tuple(column.columns), omits_none=is_metadata)):
        return all_finite(list(column))
    return list(map(shape, *(values if is_metadata else map(all_finite, values))))


@lru_cache(256)
def _shape(names: tuple[str, ...], omits_none: bool) -> type[msgspec.Struct] | None:
    if _AWKWARD.search("".join(names)):
        return None
    renamed = {f"field{index}": name for index, name in enumerate(names)}
    fields = [(field, Any, None) for field in renamed]
    return msgspec.defstruct("Row", fields, rename=renamed, omit_defaults=omits_none, gc=False)
