"""Which key each record is about."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from headrace import Batch, Operation, Record, Reject, Rows, Template
from headrace.changes import BadRecord, is_full_image, resolve_keys
from headrace.columns import is_blank
from headrace.formats.records import spell_data
from headrace.record import Data
from headrace.template import TemplateError
from headrace.values import as_fields


class Keys:
    def __init__(self, namespace: str, template: Template | None) -> None:
        self._prefix, self._template = namespace.encode(), template

    def of(self, records: Batch) -> tuple[list[bytes], dict[int, bytes]]:
        """Each record's key, and by index the old keys of the updates that change theirs."""
        records, old_keys = _resolve(records)
        if self._template:
            names, old_names = _render(self._template, records, old_keys)
        else:
            names = _spell(records.keys)
            old_names = dict(zip(old_keys, _spell(list(old_keys.values())), strict=True))
        if not all(names):
            self._reject_nameless(records, names)
        moves = {i: self._prefix + old for i, old in old_names.items() if old and old != names[i]}
        return list(map(self._prefix.__add__, names)), moves

    def _reject_nameless(self, records: Batch, names: list[bytes]) -> None:
        reasons, revisions = {}, records.metadata_values("etcd.revision")
        for index in (index for index, name in enumerate(names) if not name):
            if self._template:
                reasons[index] = 'the template in "key" gives an empty key'
            # From etcd, an empty key is the namespace itself. From Go, it is how no key looks.
            elif not (records.keys[index] == b"" and revisions[index] and self._prefix):
                reasons[index] = 'the record has no key; the setting "key" can make one'
        if reasons:
            raise Reject(reasons)


def _resolve(records: Batch) -> tuple[Batch, dict[int, Data]]:
    """Applies the rules of keyed stores to structured keys."""
    if _is_settled(records):
        return records, {}
    keys, old_keys, reasons = list(records.keys), dict[int, Data](), {}
    for index, record in enumerate(records):
        if not (isinstance(key := record.key, dict) and key):
            continue
        before, after = as_fields(record.before) or {}, as_fields(record.after) or {}
        try:
            keys[index], old = resolve_keys(record.operation, key, before, after, list(key))
        except BadRecord as error:
            reasons[index] = str(error)
        else:
            if old:
                old_keys[index] = old
    if reasons:
        raise Reject(reasons)
    return replace(records, keys=keys), old_keys


def _is_settled(records: Batch) -> bool:
    """The quick test for keys that are raw, or are whole and agree with the payloads."""
    if not isinstance(records.keys, Rows):
        return dict not in set(map(type, records.keys))
    payloads = [column for column in (records.befores, records.afters) if not is_blank(column)]
    return all(
        None not in values
        and all(isinstance(p, Rows) and p.columns.get(name, values) == values for p in payloads)
        for name, values in records.keys.columns.items()
    )


def _spell(keys: Sequence[Data]) -> list[bytes]:
    """Fields are sorted, since their order can depend on how a record travelled."""
    if isinstance(keys, Rows):
        return spell_data(Rows(dict(sorted(keys.columns.items()))))
    return spell_data([dict(sorted(k.items())) or None if isinstance(k, dict) else k for k in keys])


def _render(
    template: Template, records: Batch, old_keys: dict[int, Data]
) -> tuple[list[bytes], dict[int, bytes]]:
    operations = records.operations
    if Operation.DELETE in operations:  # so that one template finds the key for every operation
        states = zip(operations, records.befores, records.afters, strict=True)
        afters = [before if op is Operation.DELETE else after for op, before, after in states]
        records = replace(records, afters=afters)
    names, old_names = template.render_each_bytes(records), {}
    if old_keys or not is_blank(records.befores):
        for index, record in enumerate(records):
            if record.operation is Operation.UPDATE:
                with contextlib.suppress(TemplateError):  # then it never had a key here
                    old_names[index] = template.render_bytes(
                        _as_it_was(record, old_keys.get(index))
                    )
    return names, old_names


def _as_it_was(record: Record, old_key: Data) -> Record:
    """Where `before` is only a part of the old state, the rest has not changed."""
    record.key = old_key or record.key
    before, after = as_fields(record.before), as_fields(record.after)
    is_whole = record.before is not None and (before is None or is_full_image(record.metadata))
    if is_whole or after is None:
        record.after = record.before
    elif before or old_key:
        record.after = after | (as_fields(old_key) or {}) | (before or {})
    return record
