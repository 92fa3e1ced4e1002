"""Records as OpenCDC protobuf messages, which every host and plugin understands.

The generated classes would take microseconds for each record, so messages are put together from
columns of bytes here, and read through a view that leaves the metadata undecoded.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from operator import attrgetter
from typing import Any

from headrace.batch import Batch
from headrace.columns import MetadataColumns, is_blank
from headrace.record import Data, Metadata, Operation
from headrace.wire.framing import field_prefix
from headrace.wire.pb.headrace.v1.views_pb2 import MetadataEntry, RecordView
from headrace.wire.pb.opencdc.v1 import opencdc_pb2
from headrace.wire.structs import read_data, write_data

Pieces = list[Iterable[bytes]]
"""Columns of bytes. Joined row by row, they give one message for each record."""

_RECORDS, _POSITION, _KEY, _PAYLOAD = 1, 1, 4, 5
_BEFORE, _AFTER, _RAW_DATA = 1, 2, 1
_OPERATION_FIELDS = {
    operation: opencdc_pb2.Record(operation=int(operation)).SerializeToString()  # type: ignore[arg-type]
    for operation in Operation
}
_OPERATIONS = {0: Operation.CREATE} | {int(operation): operation for operation in Operation}


class _Memo[K, V](dict[K, V]):
    """A function's results for one batch. `map` can look them up without entering Python."""

    def __init__(self, function: Callable[[K], V]) -> None:
        self._function = function

    def __missing__(self, key: K) -> V:
        self[key] = value = self._function(key)
        return value

    def each(self, keys: Iterable[K]) -> Iterable[V]:
        return map(self.__getitem__, keys)


def encode(batch: Batch) -> bytes:
    """The `records` field of a Run message. Raises TypeError or ValueError for a bad value."""
    if is_blank(batch.befores):
        payload = _data(batch.afters, _PAYLOAD, _AFTER)
    else:
        changes = _joined([*_data(batch.befores, _BEFORE), *_data(batch.afters, _AFTER)])
        payload = _nested(changes, _PAYLOAD)
    fields = [
        *_nested(list(batch.positions), _POSITION),
        map(_OPERATION_FIELDS.__getitem__, batch.operations),
        *_metadata(batch),
        *_data(batch.keys, _KEY),
        *payload,
    ]
    return repeated(_joined(fields), _RECORDS)


def repeated(values: Sequence[bytes], *numbers: int) -> bytes:
    """A repeated field. With more numbers, each value is a field of a message within it."""
    pieces = [b""] * (2 * len(values))
    pieces[::2], pieces[1::2] = _nested(values, *numbers)
    return b"".join(pieces)


def decode(messages: Iterable[RecordView]) -> Batch:
    records = list(messages)
    entries = _Memo(_read_entry)
    metadata = _Memo[tuple[bytes, ...], Metadata](lambda own: Metadata(entries.each(own)))
    payloads = list(map(attrgetter("payload"), records))
    return Batch(
        list(map(attrgetter("position"), records)),
        list(map(_OPERATIONS.__getitem__, map(attrgetter("operation"), records))),
        list(metadata.each(map(tuple, map(attrgetter("metadata"), records)))),
        _read_column(records, RecordView, "key"),
        _read_column(payloads, opencdc_pb2.Change, "before"),
        _read_column(payloads, opencdc_pb2.Change, "after"),
    )


def _nested(values: Sequence[bytes], *numbers: int) -> Pieces:
    """Each value as the field with the last number, in the field with the one before, and so on."""

    def prefix(length: int) -> bytes:
        head = b""
        for number in reversed(numbers):
            head = field_prefix(number, len(head) + length) + head
        return head

    return [_Memo(prefix).each(map(len, values)), values]


def _joined(pieces: Pieces) -> list[bytes]:
    return list(map(b"".join, zip(*pieces, strict=True)))


def _data(column: Sequence[Any], *numbers: int) -> Pieces:
    if is_blank(column):
        # Go's SDK expects a payload, even an empty one.
        return [repeat(field_prefix(_PAYLOAD, 0), len(column))] if numbers[0] == _PAYLOAD else []
    if isinstance(column, list) and set(map(type, column)) == {bytes}:
        return _nested(column, *numbers, _RAW_DATA)
    fields = [b"" if data is None else _field(numbers[-1], write_data(data)) for data in column]
    return _nested(fields, *numbers[:-1]) if numbers[:-1] else [fields]


def _field(number: int, value: bytes) -> bytes:
    return field_prefix(number, len(value)) + value


def _metadata(batch: Batch) -> Pieces:
    if not isinstance(batch.metadata, MetadataColumns):
        return [batch.map_metadata(_entries)]
    return [
        _Memo(lambda text, name=name: b"" if text is None else _entries({name: text})).each(texts)  # type: ignore[misc]
        for name, texts in batch.metadata.columns.items()
    ]


def _entries(metadata: dict[str, str]) -> bytes:
    return opencdc_pb2.Record(metadata=metadata).SerializeToString()


def _read_entry(entry: bytes) -> tuple[str, str]:
    item = MetadataEntry.FromString(entry)
    return item.key, item.value


def _read_column(owners: list[Any], kind: Any, name: str) -> list[Data]:
    if not any(map(kind.HasField, owners, repeat(name))):
        return [None] * len(owners)
    messages = list(map(attrgetter(name), owners))
    raw = list(map(attrgetter("raw_data"), messages))
    return raw if all(raw) else list(map(read_data, messages))
