"""Copies collections in an order that any document can be resumed after."""

from collections.abc import Iterator, Sequence
from operator import attrgetter, itemgetter
from typing import Any

from bson import MaxKey, ObjectId

from headrace import Batch, Operation
from headrace.columns import NumberedPositions
from headrace.record import Fields
from headrace_mongo.source.reader import Query, Reader
from headrace_mongo.source.records import Documents
from headrace_mongo.values.raw import decode_all, encode, identity, salvage, sendable

_OBJECT_ID, _INTEGER, _OTHER = b"o", b"i", b"b"


def copy_database(reader: Reader, cursor: bytes | None) -> Iterator[Batch]:
    """A cursor begins with the name of its collection."""
    resumed, _, rest = (cursor or b"").partition(b"\0")
    for name, entry in sorted(reader.catalog().items()):
        if entry["type"] == "collection" and name >= resumed.decode():
            own = rest if name == resumed.decode() else None
            yield from Copy(reader, name, name.encode() + b"\0").read(own)


class Copy:
    """A document's place is its `_id`, or with another ordering field, that and its `_id`."""

    def __init__(self, reader: Reader, name: str, prefix: bytes = b"") -> None:
        self._reader, self._name, self._prefix = reader, name, prefix
        self._field = reader.config.ordering_field

    def read(self, cursor: bytes | None) -> Iterator[Batch]:
        start = self._parse(cursor) if cursor else None
        is_by_id = self._field == "_id"
        queries = self._by_id(start) if is_by_id else [self._by_field(start)]
        pages = (page for own in queries for page in self._reader.pages(Query(self._name, own)))
        for documents, _ in pages:
            fields = documents if set(map(type, documents)) == {dict} else map(salvage, documents)
            if is_by_id:
                places = list(map(itemgetter("_id"), fields))
            else:
                fields = list(fields)
                places, documents = ([own[name] for own in fields] for name in ("place", "whole"))
            if start and places:  # the bound is inclusive
                if identity(places[0]) == identity(start[self._field]):
                    del places[0], documents[0]
                start = None
            yield self._to_batch(places, documents) if places else Batch.of([])

    def _by_id(self, start: Fields | None) -> Iterator[Fields]:
        """A bound on the index reaches every type, where `$gt` would keep to one."""
        in_order = {"hint": {"_id": 1}, "sort": {"_id": 1}}
        if not start:
            yield in_order
        elif type(start["_id"]) is not MaxKey:
            yield in_order | {"min": sendable(start)}
            yield {"filter": {"_id": MaxKey()}}  # a bounded scan stops short of it

    def _by_field(self, start: Fields | None) -> Fields:
        """Inside an object, values compare alike in a sort and in an expression, even arrays."""
        place = {"value": {"$ifNull": [f"${self._field}", None]}, "id": "$_id"}
        stages: list[Any] = [{"$replaceWith": {"place": place, "whole": "$$ROOT"}}]
        if start:
            is_later = {"$gte": ["$place", {"$literal": start[self._field]}]}
            stages.append(sendable({"$match": {"$expr": is_later}}))
        return {"pipeline": [*stages, {"$sort": {"place": 1}}], "allowDiskUse": True}

    def _to_batch(self, places: list[Any], documents: list[Any]) -> Batch:
        count = len(places)
        return Documents(
            self._spell(places),
            [Operation.SNAPSHOT] * count,
            [self._name] * count,
            [None] * count,
            [None] * count,
            documents,
        ).to_batch()

    def _spell(self, places: list[Any]) -> Sequence[bytes]:
        kinds = set(map(type, places))
        if kinds == {ObjectId}:
            return list(map((self._prefix + _OBJECT_ID).__add__, map(attrgetter("binary"), places)))
        if kinds == {int}:
            return NumberedPositions([self._prefix + _INTEGER] * len(places), places)
        return [self._prefix + _OTHER + encode({self._field: place}) for place in places]

    def _parse(self, cursor: bytes) -> Fields | None:
        """None if it is from a snapshot in another order, which therefore starts again."""
        kind, data = cursor[:1], cursor[1:]
        if kind == _OTHER:
            start = salvage(*decode_all(data))
        else:
            start = {"_id": ObjectId(data) if kind == _OBJECT_ID else int(data)}
        return start if self._field in start else None
