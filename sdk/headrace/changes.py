"""What a record asks of a keyed store. Every such destination follows these same rules."""

import contextlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

from headrace.batch import Batch
from headrace.columns import Rows, group_indexes, is_blank, is_uniform
from headrace.record import IMAGE, Data, Fields, Operation
from headrace.values import as_fields
from headrace.values.json import from_json_each


class BadRecord(ValueError):
    """One record cannot be written. The message is the reason for its rejection."""


class Keys(NamedTuple):
    """Which row a record is about, in terms of the target's key."""

    key: Fields
    old_key: Fields | None = None
    """Set when an update changes the key."""


class Change(NamedTuple):
    """A checked record, in the target's terms."""

    key: Hashable
    fields: Fields | None
    """None deletes the row."""
    replace: bool = False
    """Whether what the row held before is dropped, rather than merged with the fields."""


def resolve_keys(
    operation: Operation, key: Fields, before: Fields, after: Fields, columns: Sequence[str]
) -> Keys:
    """Fills the target's key `columns` from the record's key, or else from its payload.

    Names and values must already be the target's. Raises BadRecord unless the key is whole.
    """
    state = before if operation is Operation.DELETE else after
    if operation is Operation.UPDATE:
        old = _whole(after | key | before, columns)
        new = _whole(before | key | after, columns)
        return Keys(new, old if old != new else None)
    for name in columns:
        if name in key and name in state and key[name] != state[name]:
            if operation is Operation.DELETE:  # some sources fill `before` with placeholders
                continue
            raise BadRecord(f'field "{name}" has one value in the key and another in the payload')
    return Keys(_whole(state | key, columns))


def is_full_image(metadata: Mapping[str, str]) -> bool:
    """Whether the fields that a record lacks are to be cleared."""
    return metadata.get(IMAGE) == "full"


def fold(changes: Iterable[Change]) -> Iterable[Change]:
    """One change for each key, with the same result as applying them all in order."""
    folded: dict[Hashable, Change] = {}
    for change in changes:
        key, fields, replaces = change
        if fields is not None and not replaces and (earlier := folded.get(key)):
            if earlier.fields is None:
                change = Change(key, fields, replace=True)
            else:
                change = Change(key, earlier.fields | fields, earlier.replace)
        folded[key] = change
    return folded.values()


def with_fields(batch: Batch) -> Batch:
    """The same records, with every JSON object in raw data turned into structured data."""
    keys, befores, afters = map(_parse_objects, (batch.keys, batch.befores, batch.afters))
    return replace(batch, keys=keys, befores=befores, afters=afters)


def _parse_objects(column: Sequence[Data]) -> Sequence[Data]:
    if isinstance(column, Rows) or is_blank(column):
        return column
    all_raw = set(map(type, column)) == {bytes}
    raw = cast(list[bytes], column) if all_raw else [d for d in column if isinstance(d, bytes)]
    if not (raw and (b"{" in raw[0] or b"{" in b"".join(raw))):
        return column
    with contextlib.suppress(ValueError):
        parsed = from_json_each(raw)
        if all_raw and set(map(type, parsed)) == {dict}:
            return Rows.if_alike(parsed)
    return [data if (fields := as_fields(data)) is None else fields for data in column]


def group_by_shape(batch: Batch) -> list[Sequence[int]]:
    """The indexes of the records that have the same operation, image and fields."""
    traits: list[Sequence[Any]] = [batch.operations, batch.metadata_values(IMAGE)]
    traits += map(_shapes, (batch.keys, batch.befores, batch.afters))
    varying = [trait for trait in traits if not is_uniform(trait)]
    return list(group_indexes(zip(*varying, strict=True)).values()) or [range(len(batch))]


def _shapes(column: Sequence[Data]) -> Sequence[Any]:
    if isinstance(column, Rows) or is_blank(column):
        return ()
    types = list(map(type, column))
    if dict not in types:
        return types
    return [tuple(data) if isinstance(data, dict) else type(data) for data in column]


def _whole(fields: Fields, columns: Sequence[str]) -> Fields:
    for name in columns:
        if fields.get(name) is None:
            state = "null" if name in fields else "missing"
            raise BadRecord(f'field "{name}" is part of the primary key, and is {state}')
    return {name: fields[name] for name in columns}
