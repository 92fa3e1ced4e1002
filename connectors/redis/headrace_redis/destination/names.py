"""Which key of Redis a record is about."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from headrace import Batch, Operation, Record, Rows, Template
from headrace.changes import BadRecord, resolve_keys, with_fields
from headrace.columns import is_uniform
from headrace.record import COLLECTION, Data, Fields
from headrace.template import TemplateError
from headrace.values import as_fields
from headrace_redis.config import TYPE
from headrace_redis.destination.script import reject_any, spell


class Names(NamedTuple):
    keys: Sequence[bytes]
    moved_from: dict[int, bytes]
    """By index, for the updates that change a key."""


def names_of(template: Template | None, records: Batch) -> Names:
    """Raises Reject for records that name no key."""
    names = list(_plain_names(template, records))
    moved_from, reasons = {}, {}
    for index in [i for i, kind in enumerate(records.operations) if kind is Operation.UPDATE]:
        try:
            if move := _move(template, records[index]):
                moved_from[index], names[index] = move
        except (BadRecord, TemplateError) as problem:
            reasons[index] = str(problem)
    reject_any(reasons)
    return Names(names, moved_from)


def _plain_names(template: Template | None, records: Batch) -> Sequence[bytes]:
    if template:
        names = template.render_each_bytes(records)
        if not all(names):
            reject_any({i: '"redis.key" gives an empty name' for i, n in enumerate(names) if not n})
        return names
    collections = records.metadata_values(COLLECTION)
    if not any(records.metadata_values(TYPE)) and is_uniform(collections):
        keys = with_fields(replace(records, befores=(), afters=())).keys
        if isinstance(keys, Rows) and len(keys.columns) == 1:
            (values,) = keys.columns.values()
            if set(map(type, values)) <= {int, str}:
                prefix = f"{collections[0]}:" if collections[0] else ""
                return [f"{prefix}{value}".encode() for value in values]
    names, reasons = [], {}
    for index, record in enumerate(records):
        try:
            names.append(_usual_name(record))
        except BadRecord as problem:
            reasons[index] = str(problem)
    reject_any(reasons)
    return names


def _usual_name(record: Record) -> bytes:
    key = record.key
    if isinstance(key, bytes) and TYPE in record.metadata:  # it is a key of Redis already
        return key
    if not key:
        raise BadRecord('the record has no key; make one from its fields with "redis.key"')
    prefix = f"{record.collection}:".encode() if record.collection else b""
    fields = as_fields(key)
    if not fields:
        assert isinstance(key, bytes)
        return prefix + key
    parts = []
    for name in sorted(fields):  # their order depends on how the record has travelled
        if fields[name] is None:
            raise BadRecord(f'field "{name}" is part of the key, and is null')
        part = spell(fields[name])
        parts.append(part if isinstance(part, bytes) else part.encode())
    if len(parts) > 1:
        parts = [part.replace(b"\\", b"\\\\").replace(b":", b"\\:") for part in parts]
    return prefix + b":".join(parts)


def _move(template: Template | None, record: Record) -> tuple[bytes, bytes] | None:
    """For an update that changes the record's key: the old name and the new one."""
    if TYPE in record.metadata or not (key := _fields(record.key)):
        return None
    before, after = _fields(record.before), _fields(record.after)
    new_key, old_key = resolve_keys(record.operation, key, before, after, list(key))
    if not old_key:
        return None
    name = template.render_bytes if template else _usual_name
    old = name(structs.replace(record, key=old_key, after=after | before | old_key))
    new = name(structs.replace(record, key=new_key))
    return (old, new) if old != new else None


def _fields(data: Data) -> Fields:
    return as_fields(data) or {}
