"""Turns the entries of a page into records."""

import contextlib
import re
from base64 import b64decode
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from headrace import Batch, Operation, Record, Rows
from headrace.columns import MetadataColumns
from headrace.record import COLLECTION, Fields, Metadata
from headrace.values import to_json
from headrace_odata.keys import key_of
from headrace_odata.model import Model

_CONTROL = re.compile(r"#|.*@(odata\.)?\w+$")
_KEPT = ("etag", "type")
_MARKS_OF_A_CHANGE = ("removed", "context")
_NOT_FINITE = {"INF": float("inf"), "-INF": float("-inf"), "NaN": float("nan")}


def control(entry: Fields, name: str) -> Any:
    """Control information, whose prefix 4.01 may leave out."""
    return entry.get(f"@odata.{name}", entry.get(f"@{name}"))


class Entities:
    def __init__(self, model: Model, entity_set: str, collection: str) -> None:
        self._model, self._entity_set = model, entity_set
        self._metadata = Metadata({COLLECTION: collection})
        self._converters = {
            name: _CONVERTERS[kind] for name, kind in model.types.items() if kind in _CONVERTERS
        }

    def records(self, entries: Sequence[Any], operation: Operation) -> Batch:
        """They have no positions yet."""
        if not isinstance(entries, Rows) and set(map(type, entries)) == {dict}:
            entries = Rows.if_alike(entries)
        if isinstance(entries, Rows):
            with contextlib.suppress(ValueError):
                if batch := self._by_column(entries, operation):
                    return batch
        return Batch.of([self._record(entry, operation) for entry in entries])

    def _by_column(self, rows: Rows, operation: Operation) -> Batch | None:
        """For the usual page, of entities with their keys."""
        columns = rows.columns
        if any(control(columns, mark) for mark in _MARKS_OF_A_CHANGE):
            return None
        if any(None in columns.get(name, [None]) for name in self._model.key):
            return None
        fields = {name: values for name, values in columns.items() if _is_data(name)}
        for name in self._converters.keys() & fields.keys():
            if str in set(map(type, fields[name])):
                fields[name] = [self._converted(name, value) for value in fields[name]]
        keys = Rows({name: fields[name] for name in self._model.key})
        batch = Batch.uniform([b""] * len(rows), operation, self._metadata, keys, Rows(fields))
        if kept := {f"odata.{n}": values for n in _KEPT if (values := control(columns, n))}:
            if any(set(map(type, values)) != {str} for values in kept.values()):
                return None
            collections = [self._metadata[COLLECTION]] * len(rows)
            batch.metadata = MetadataColumns({COLLECTION: collections, **kept})
        return batch

    def _record(self, entry: Any, operation: Operation) -> Record:
        try:
            return self._change(entry, operation)
        except ValueError as error:
            reason = f"an entry of {self._entity_set}: {error}"
            return Record.unreadable(b"", to_json(entry), reason, self._metadata)

    def _change(self, entry: Any, operation: Operation) -> Record:
        if not isinstance(entry, dict):
            raise ValueError("it is not an object")
        context, removed = str(control(entry, "context")), control(entry, "removed")
        if context.endswith(("/$link", "/$deletedLink")):
            raise ValueError("it is a change to a link between entities")
        if removed is None and context.endswith("/$deletedEntity"):
            # In 4.0, "id" is the entity's id, also where the key has that name.
            stated = {name: value for name, value in entry.items() if name != "id"}
            return self._delete(self._key(stated, entry.get("id", control(entry, "id"))), entry)
        key = self._key(entry, control(entry, "id"))
        if removed is not None:
            return self._delete(key, removed)
        after = key | {name: value for name, value in entry.items() if _is_data(name)}
        for name in self._converters.keys() & after.keys():
            after[name] = self._converted(name, after[name])
        kept = {f"odata.{n}": text for n in _KEPT if isinstance(text := control(entry, n), str)}
        metadata = self._metadata | kept if kept else self._metadata
        return Record(b"", operation, metadata, key, None, after)

    def _delete(self, key: Fields, details: Any) -> Record:
        reason = details.get("reason") if isinstance(details, dict) else None
        metadata = self._metadata | {"odata.reason": str(reason)} if reason else self._metadata
        return Record(b"", Operation.DELETE, metadata, key)

    def _key(self, entry: Fields, entity_id: Any) -> Fields:
        key = {name: entry.get(name) for name in self._model.key}
        if None in key.values():
            if type(entity_id) not in (str, int):
                raise ValueError(f"it has neither an id nor its key, {', '.join(key)}")
            key = key_of(str(entity_id), self._model, self._entity_set)
        return {name: self._converted(name, value) for name, value in key.items()}

    def _converted(self, name: str, value: Any) -> Any:
        if not (isinstance(value, str) and name in self._converters):
            return value
        try:
            return self._converters[name](value)
        except ValueError:
            raise ValueError(f'"{name}" is no {self._model.types[name]}') from None


@lru_cache(4096)
def _is_data(name: str) -> bool:
    return not _CONTROL.match(name)


def _binary(text: str) -> bytes:
    """In either alphabet, padded or not."""
    return b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)


def _number(text: str) -> float | str:
    return _NOT_FINITE.get(text, text)


# The types whose JSON form is not the one that destinations read.
_CONVERTERS: dict[str, Callable[[str], Any]] = {
    "Edm.Binary": _binary,
    "Edm.Double": _number,
    "Edm.Single": _number,
}
