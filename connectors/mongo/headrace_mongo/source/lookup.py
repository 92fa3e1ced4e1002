"""Fetches the documents of updates, many in a query. The server's own look-up goes one by one.

A document comes as it is now, which may be later than its update. Every later change follows in
the stream, so a target ends right. So too, an update whose document is gone is left out.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from pymongo.errors import OperationFailure

from headrace.columns import group_indexes, select
from headrace.record import Fields
from headrace_mongo.source.reader import Query, Reader, next_batch
from headrace_mongo.values.raw import Broken, decode_all, encode, identity, salvage, sendable

_BYTES = 2**21
_MOST_CHANGES = 100_000
_ANOTHER_COLLECTION = 361

type _Found = tuple[dict[Hashable, Any], int]
"""Documents by the identity of their `_id`, and the bytes that were fetched."""


class Lookup:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._room = 8
        """How many changes to complete at once. An update says nothing of its document's size."""

    def complete(self, changes: list[Fields]) -> Iterator[tuple[list[Fields], list[Any]]]:
        """The changes in parts of a bounded size, and their documents. A delete has None."""
        start = 0
        while start < len(changes):
            part = changes[start : start + self._room]
            documents, size = self._documents_of(part)
            self._room = max(1, min(len(part) * _BYTES // (2 * size + 1), _MOST_CHANGES))
            if size <= _BYTES or len(part) == 1:
                start += len(part)
                kept = [i for i, own in enumerate(documents) if own or part[i]["op"] == "delete"]
                yield list(select(part, kept)), list(select(documents, kept))

    def _documents_of(self, changes: list[Fields]) -> tuple[list[Any], int]:
        """With the bytes that were fetched. Beyond _BYTES, it gives up, unless there is one."""
        documents, size = [change.get("after") for change in changes], 0
        lacking = [i for i, own in enumerate(documents) if not own and changes[i]["op"] == "update"]
        for own in group_indexes(changes[index]["coll"] for index in lacking).values():
            indexes = select(lacking, own)
            found, more = self._look_up(select(changes, indexes))
            for index, document in zip(indexes, found, strict=True):
                documents[index] = document
            if (size := size + more) > _BYTES:
                break
        return documents, size

    def _look_up(self, updates: Sequence[Fields]) -> tuple[list[Any], int]:
        """They are of one collection. A document's bytes count once for each update."""
        ids = [update["id"] for update in updates]
        keys = list(map(identity, ids))
        distinct = list(dict(zip(keys, ids, strict=True)).values())
        found, size = self._find_anywhere(updates[0]["coll"], updates[0]["uuid"], distinct)
        if len(distinct) < len(keys):
            counts = Counter(keys)
            size += sum(
                _size_of(own) * (counts[k] - 1) for k, own in found.items() if counts[k] > 1
            )
        return list(map(found.get, keys)), size

    def _find_anywhere(self, name: str, uuid: bytes, ids: list[Any]) -> _Found:
        """The collection may have been renamed or dropped, and another may have its name."""
        while True:
            try:
                return self._find(name, uuid, ids)
            except OperationFailure as error:
                if error.code != _ANOTHER_COLLECTION:
                    raise
                if not (name := (error.details or {}).get("actualCollection") or ""):
                    return {}, 0

    def _find(self, name: str, uuid: bytes, ids: list[Any]) -> _Found:
        raw, options = b"", {"filter": sendable({"_id": {"$in": ids}}), "collectionUUID": uuid}
        with self._reader.cursor(Query(name, options)) as cursor:
            while cursor.alive and len(raw) <= _BYTES:
                raw += next_batch(cursor, len(ids) + 1)
        if len(raw) > _BYTES and len(ids) > 1:
            return {}, len(raw)
        return {identity(salvage(own)["_id"]): own for own in decode_all(raw)}, len(raw)


def _size_of(document: Fields | Broken) -> int:
    return len(document.data if isinstance(document, Broken) else encode(document))
