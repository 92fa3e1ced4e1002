"""The keys and values of a broker's messages, as parts of records."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from headrace.columns import Rows
from headrace.formats import opencdc
from headrace.record import Data, Record
from headrace.values import convert, from_json


def sorted_keys(keys: Sequence[Data]) -> Sequence[Data]:
    """A key's bytes decide its partition, so they must not depend on the order of its fields."""
    if isinstance(keys, Rows):
        return Rows(dict(sorted(keys.columns.items())))
    if dict not in set(map(type, keys)):
        return keys
    return [dict(sorted(key.items())) if isinstance(key, dict) else key for key in keys]


def read_each(
    part: str, reader: Callable[[bytes], Any] | None, column: list[Any], problems: dict[int, str]
) -> list[Data]:
    """Adds to `problems`, by index, what cannot be read."""
    if reader is None:
        return column
    if None not in column:
        with contextlib.suppress(ValueError):
            return list(map(reader, column))
    decoded = [None] * len(column)
    for index, data in enumerate(column):
        try:
            decoded[index] = None if data is None else reader(data)
        except ValueError as error:
            problems.setdefault(index, f"the {part} {error}")
    return list(decoded)


def _text(data: bytes) -> bytes:
    convert.to_str(data)
    return data


def _json(data: bytes) -> Data:
    """Only an object has fields. Other JSON stays as it is."""
    try:
        value = from_json(data)
    except ValueError as error:
        raise ValueError(f"is not JSON: {error}") from None
    return value if isinstance(value, dict) else data


def _record(data: bytes) -> Record:
    try:
        return opencdc.decode(data)
    except ValueError as error:
        raise ValueError(f"is not an OpenCDC record: {error}") from None


def unwrap(envelope: Record) -> Record:
    """The record that the message holds, with its own metadata over the message's."""
    record: Any = envelope.after
    if not isinstance(record, Record):  # a tombstone
        return envelope
    record.position, record.metadata = envelope.position, envelope.metadata | record.metadata
    return record


READERS: Mapping[str, Callable[[bytes], Any]] = {"text": _text, "json": _json, "opencdc": _record}
"""By the name of a format. Each raises ValueError. `bytes` needs none."""
