"""Fetches the documents of updates, many in a query. The server's own look-up goes one by one.

A document comes as it is now, which may be later than its update. Every later change follows in
the stream, so a target ends right. So too, an update whose document is gone is left out.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from typing import Any, TypeAlias

from headrace.record import Fields
from headrace_mongo.source.reader import Query, Reader, next_batch
from headrace_mongo.values.raw import Broken, decode_all, encode, identity, salvage, sendable

_BYTES = 2**22
_Found: TypeAlias = dict[Hashable, Any]


class Lookup:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._room = 100
        """How many changes to complete at once. An update says nothing of its document's size."""

    def complete(self, changes: list[Fields]) -> Iterator[list[Fields]]:
        """The changes in parts of a bounded size, with a document in every update."""
        while changes:
            part = changes[: self._room]
            wanted = defaultdict(list)
            for change in part:
                if change["op"] == "update" and change.get("after") is None:
                    wanted[change["coll"], change["uuid"]].append(change)
            size = 0
            for (name, uuid), updates in wanted.items():
                if len(part) == 1 or size <= _BYTES:
                    size += self._fill(name, uuid, updates)
            self._room = max(1, min(len(part) * _BYTES // (2 * size + 1), 100_000))
            if len(part) == 1 or size <= _BYTES:
                del changes[: len(part)]
                yield [c for c in part if c["op"] != "update" or c.get("after") is not None]
            else:
                for change in (change for updates in wanted.values() for change in updates):
                    change["after"] = None

    def _fill(self, name: str, uuid: Any, updates: list[Fields]) -> int:
        """Returns how many bytes that takes. Beyond _BYTES, it may give up, unless on one."""
        keys = [identity(update["id"]) for update in updates]
        ids = list({key: update["id"] for key, update in zip(keys, updates, strict=True)}.values())
        found, size = self._find(name, ids)
        if len(found) < len(ids) and size <= _BYTES:
            renamed = next(iter(self._reader.catalog({"info.uuid": uuid})), name)
            if renamed != name:
                found, size = self._find(renamed, ids)
        for key, update in zip(keys, updates, strict=True):
            update["after"] = found.get(key)
        if size * max(Counter(keys).values()) <= _BYTES:
            return size
        sizes = {key: _size_of(document) for key, document in found.items()}
        return max(size, sum(sizes.get(key, 0) for key in keys))

    def _find(self, name: str, ids: list[Any]) -> tuple[_Found, int]:
        raw = b""
        with self._reader.cursor(
            Query(name, {"filter": sendable({"_id": {"$in": ids}})})
        ) as cursor:
            while cursor.alive and len(raw) <= _BYTES:
                raw += next_batch(cursor, len(ids) + 1)
        if len(raw) > _BYTES and len(ids) > 1:
            return {}, len(raw)
        return {identity(salvage(own)["_id"]): own for own in decode_all(raw)}, len(raw)


def _size_of(document: Fields | Broken) -> int:
    return len(document.data if isinstance(document, Broken) else encode(document))
