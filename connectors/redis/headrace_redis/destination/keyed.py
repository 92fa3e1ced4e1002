"""Records as strings and as hashes, with deletes and expiry."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, repeat

from headrace import Batch, Operation, Rows
from headrace.changes import with_fields
from headrace.record import IMAGE, Fields
from headrace.values import as_fields, to_json
from headrace_redis.config import EXPIRES_AT, MILLISECOND, RedisDestinationConfig
from headrace_redis.destination.names import Names, names_of
from headrace_redis.destination.script import Script, pair_columns, pairs_of, reject_any
from headrace_redis.link import Command, Link, checked, pack

_TIME = re.compile("[1-9][0-9]{0,17}")
_EXPIRE = {"PX": "PEXPIRE", "PXAT": "PEXPIREAT"}


def set_strings(config: RedisDestinationConfig, records: Batch, link: Link) -> Script:
    names, expiries = names_of(config.key, records), _expiries(config, records)
    operations = records.operations
    if config.format_name == "payload" and not isinstance(records.afters, Rows):
        _require_payloads(records, (bytes, dict), "the record has no payload")
    values = config.record_format.encode(records)
    if config.format_name == "payload" and Operation.UPDATE in operations:
        _merge_updates(records, names, values, link)
    commands: list[Command] = [
        ("UNLINK", key) if operation is Operation.DELETE else ("SET", key, value, *expiry)
        for operation, key, value, expiry in zip(
            operations, names.keys, values, expiries, strict=True
        )
    ]
    if not names.moved_from:
        return Script(commands, range(len(records)))
    each = [[command] for command in commands]
    for index, old in names.moved_from.items():
        each[index].append(("UNLINK", old))
    return Script.of(each)


def _merge_updates(records: Batch, names: Names, values: list[bytes], link: Link) -> None:
    """An update may lack fields, which the stored JSON object then keeps."""
    images = records.metadata_values(IMAGE)
    partial = {
        index: fields
        for index, (operation, after) in enumerate(
            zip(records.operations, records.afters, strict=True)
        )
        if operation is Operation.UPDATE
        and images[index] != "full"
        and (fields := as_fields(after)) is not None
    }
    if not partial:
        return
    wanted = list({*map(names.keys.__getitem__, partial), *names.moved_from.values()})
    link.send(pack([("MGET", *wanted)]))
    (found,) = checked(link.receive(1, as_text=False))
    stored: dict[bytes, bytes | None] = dict(zip(wanted, found, strict=True))
    for index, key in enumerate(names.keys):
        earlier = stored.pop(names.moved_from.get(index, key), None) or stored.get(key)
        kept = as_fields(earlier) if index in partial else None
        if kept and kept.keys() - partial[index].keys():
            values[index] = to_json(kept | partial[index])
        stored[key] = None if records.operations[index] is Operation.DELETE else values[index]


def set_hashes(config: RedisDestinationConfig, records: Batch, link: Link) -> Script:
    names, expiries = names_of(config.key, records), _expiries(config, records)
    records = with_fields(records)
    if not isinstance(records.afters, Rows):
        _require_payloads(records, (dict,), "the payload has no fields, and a hash needs them")
    replaces = [image == "full" for image in records.metadata_values(IMAGE)]
    deletes = [operation is Operation.DELETE for operation in records.operations]
    if any(expiries) or names.moved_from:
        _require_hashes(names, [a or b for a, b in zip(replaces, deletes, strict=True)], link)
    columns = None if any(deletes) else pair_columns(records.afters)
    if columns and not (any(replaces) or any(expiries) or names.moved_from):
        return Script(list(zip(repeat("HSET"), names.keys, *columns)), range(len(records)))
    writes = zip(zip(repeat("HSET"), names.keys, *columns)) if columns else _writes(names, records)
    each = []
    for index, (key, write) in enumerate(zip(names.keys, writes, strict=True)):
        commands: list[Command] = []
        if (old := names.moved_from.get(index)) is not None:
            commands += ("COPY", old, key, "REPLACE"), ("UNLINK", old)
        if replaces[index] or deletes[index]:
            commands.append(("UNLINK", key))
        if not deletes[index]:
            commands += write
            if expiry := expiries[index]:
                commands.append((_EXPIRE[str(expiry[0])], key, expiry[1]))
        each.append(commands)
    return Script.of(each)


def _writes(names: Names, records: Batch) -> Iterator[list[Command]]:
    for key, after in zip(names.keys, records.afters, strict=True):
        fields: Fields = after if isinstance(after, dict) else {}
        commands: list[Command] = []
        if pairs := pairs_of(fields):
            commands.append(("HSET", key, *pairs))
        if nulls := [name for name, value in fields.items() if value is None]:
            commands.append(("HDEL", key, *nulls))
        yield commands


def _require_payloads(records: Batch, kinds: tuple[type, ...], reason: str) -> None:
    pairs = enumerate(zip(records.operations, records.afters, strict=True))
    reject_any(
        {
            index: reason
            for index, (operation, after) in pairs
            if operation is not Operation.DELETE and not isinstance(after, kinds)
        }
    )


def _require_hashes(names: Names, clears: Sequence[bool], link: Link) -> None:
    """A transaction goes on after a command fails, and would expire or move the wrong key."""
    keys = list(set(chain(names.keys, names.moved_from.values())))
    kinds = checked(link.run([("TYPE", key) for key in keys]))
    others = {
        key: kind for key, kind in zip(keys, kinds, strict=True) if kind not in ("hash", "none")
    }
    reasons = {}
    for index, key in enumerate(names.keys if others else ()):
        if clears[index]:
            others.pop(key, None)
        elif kind := others.get(key) or others.get(names.moved_from.get(index, key)):
            reasons[index] = f"its key in Redis holds another type: a {kind}"
    reject_any(reasons)


def _expiries(config: RedisDestinationConfig, records: Batch) -> Sequence[Command]:
    """For each record, the options of SET that give its key's life."""
    if config.ttl:
        return [("PX", config.ttl // MILLISECOND)] * len(records)
    times = records.metadata_values(EXPIRES_AT)
    if not any(times):
        return [()] * len(records)
    reason = f'the metadata "{EXPIRES_AT}" is not a time in Unix milliseconds'
    reject_any({i: reason for i, text in enumerate(times) if text and not _TIME.fullmatch(text)})
    return [("PXAT", text) if text else () for text in times]
