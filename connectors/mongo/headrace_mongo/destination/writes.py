"""What each record asks of a collection, in the driver's terms."""

from collections.abc import Hashable, Sequence
from functools import cache
from itertools import repeat
from typing import Any

import msgspec
from bson import ObjectId, Regex

from headrace import Batch, Operation, Record, Rows
from headrace.changes import BadRecord, is_full_image, resolve_keys, with_fields
from headrace.columns import is_blank, is_uniform
from headrace.record import IMAGE, Data, Fields
from headrace.values import to_text
from headrace_mongo.config import MongoDestinationConfig
from headrace_mongo.values import TYPES
from headrace_mongo.values.raw import identity
from headrace_mongo.values.typed import Typer, parse_hint

_BY_FIELDS = 'set "matchBy" to fields'


class Write(msgspec.Struct, gc=False):
    index: int
    key: Hashable
    """The same for the writes to one document."""
    match: Fields
    """The fields that identify the document: its `_id`, or else indexed ones."""
    fields: Fields | None
    """None deletes the document."""
    replace: bool
    key_names: tuple[str, ...] = ("_id",)
    origin: Fields | None = None
    """What finds the stored document: the key that it had, or without a key, `before`."""


class Planner:
    def __init__(self, config: MongoDestinationConfig) -> None:
        self._by_id = config.match_by == "id"
        self._typer = Typer(config.timestamps)
        # Rounding could make two keys one.
        self._key_typer = Typer("exact" if config.timestamps == "date" else config.timestamps)

    def plan(self, records: Batch, reasons: dict[int, str]) -> list[Write]:
        """Adds to the `reasons` for rejections, and leaves those records out."""
        records = with_fields(records)
        hints = records.metadata_values(TYPES)
        if not reasons and (writes := self._plan_by_column(records, hints)):
            return writes
        writes, parsed = [], map(cache(parse_hint), hints)
        for index, (record, hint) in enumerate(zip(records, parsed, strict=True)):
            try:
                if index not in reasons:
                    writes.append(self._plan(index, record, hint))
            except BadRecord as error:
                reasons[index] = str(error)
        return writes

    def _plan_by_column(self, records: Batch, hints: Sequence[str | None]) -> list[Write] | None:
        """A short cut for like rows that hold their own key, which is one whole field."""
        keys, afters, images = records.keys, records.afters, records.metadata_values(IMAGE)
        if not (isinstance(keys, Rows) and isinstance(afters, Rows) and len(keys.columns) == 1):
            return None
        ((name, values),) = keys.columns.items()
        if not (
            (name == "_id" or (self._by_id and "_id" not in afters.columns))
            and values == afters.columns.get(name)
            and set(map(type, values)) <= {int, str}
            and Operation.DELETE not in records.operations
            and is_blank(records.befores)
            and is_uniform(hints)  # as text, since dicts are equal in any order
            and is_uniform(images)
        ):
            return None
        typed = self._typer.rows(afters, parse_hint(hints[0])).columns
        ids = typed[name]
        return list(
            map(
                Write,
                range(len(ids)),
                map(identity, ids),
                Rows({"_id": ids}),
                Rows({"_id": ids} | typed),
                repeat(is_full_image(records.metadata[0])),
                repeat((name,)),
            )
        )

    def _plan(self, index: int, record: Record, hint: Any) -> Write:
        operation, before = record.operation, record.before
        before = before if isinstance(before, dict) else {}
        deletes = operation is Operation.DELETE
        after = {} if deletes else record.after
        if not isinstance(after, dict):
            raise BadRecord("the payload is neither structured data nor a JSON object")
        replace = is_full_image(record.metadata)
        if key := _key_fields(record.key, "_id" in after or "_id" in before):
            before, after = _spelled_as(key, before), _spelled_as(key, after)
        fields = None if deletes else self._typer.document(after, hint)
        if key is None:
            if operation in (Operation.CREATE, Operation.SNAPSHOT):
                match = {"_id": ObjectId()}
                return Write(index, match["_id"], match, match | (fields or {}), True)
            if not before:
                raise BadRecord("the record has neither a key nor a `before` to find its document")
            origin = self._typer.document(before, hint)
            return Write(index, None, {}, fields, replace, (), origin)
        names = tuple(sorted(key)) or ("_id",)
        new, old = _resolve(operation, key, before, after, names)
        new = self._key_typer.document(new, hint)
        match = self._match(new)
        if fields is not None:
            if "_id" in match and identity(fields.get("_id", match["_id"])) != identity(
                match["_id"]
            ):
                raise BadRecord(f'field "_id" is not what the key makes it; {_BY_FIELDS}')
            fields = match | fields | new if "_id" in match else fields | new
        write = Write(index, key_of(match), match, fields, replace, names)
        if old:
            write.origin = self._match(self._key_typer.document(old, hint))
        return write

    def _match(self, key: Fields) -> Fields:
        if is_by_id(key):
            return key
        if not self._by_id:
            for name, value in key.items():
                if not is_plain_name(name) or isinstance(value, list):
                    raise BadRecord(f'field "{name}" is in the key, and no index finds it exactly')
            return key
        if "_id" in key:
            raise BadRecord(f'field "_id" is only a part of the key; {_BY_FIELDS}')
        return {"_id": id_of(key)}


def is_by_id(match: Fields) -> bool:
    return len(match) == 1 and "_id" in match


def key_of(match: Fields) -> Hashable:
    return identity(match["_id"]) if is_by_id(match) else ("fields", identity(match))


def id_of(key: Fields) -> Any:
    """The value of a lone field, if an `_id` can be that. Otherwise the key, sorted by name."""
    first = next(iter(key.values()))
    if len(key) == 1 and not isinstance(first, list | Regex):
        return first
    return {name: key[name] for name in sorted(key)}


def is_plain_name(name: str) -> bool:
    """Whether the server takes it as a field's name, and not as a path or an operator."""
    return bool(name) and "." not in name and name[0] != "$"


def _key_fields(key: Data, payload_has_id: bool) -> Fields | None:
    """Empty if the payload's `_id` is the key, and None if there is none."""
    if isinstance(key, dict) and key:
        return key
    if payload_has_id:
        return {}
    if not isinstance(key, bytes) or not key:
        return None
    try:
        return {"_id": key.decode()}
    except UnicodeDecodeError:
        return {"_id": key}


def _spelled_as(key: Fields, state: Fields) -> Fields:
    """A key can travel as Avro while its payload travels as a Struct, where a UUID is text."""
    for name, own in key.items():
        if (other := state.get(name, own)) != own and _is_same(own, other):
            state = state | {name: own}
    return state


def _is_same(one: Any, other: Any) -> bool:
    match one, other:
        case dict(), dict():
            return one.keys() == other.keys() and all(_is_same(one[n], other[n]) for n in one)
        case list(), list():
            return len(one) == len(other) and all(map(_is_same, one, other))
        case (int(number), str()) | (str(), int(number)) if abs(number) <= 2**53:
            return False
    return bool(one == other) or to_text(one) == to_text(other)


def _resolve(
    operation: Operation, key: Fields, before: Fields, after: Fields, names: Sequence[str]
) -> tuple[Fields, Fields | None]:
    """The usual rules, except that an `_id` may be null, or hold a NaN, which equals nothing."""
    if is_by_id(key):
        own = key["_id"]
        if [before.get("_id", own), after.get("_id", own)] == [own, own]:  # `is` counts too
            return key, None
    return resolve_keys(operation, key, before, after, names)
