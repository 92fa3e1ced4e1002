"""Filters and updates in which no name or value can act as a path, an operator or a pattern."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from headrace.record import Fields
from headrace_mongo.destination.writes import Write, is_by_id, is_plain_name


def matching(fields: Fields) -> Fields:
    """A filter for the documents that have exactly these values."""
    if is_by_id(fields):
        return {"_id": {"$eq": fields["_id"]}}
    query: Fields = {}
    exactly = []
    for name, value in fields.items():
        if is_plain_name(name):  # this part can use an index, but also matches an array's items
            query[name] = {"$eq": value}
            if not isinstance(value, list):
                query[name]["$not"] = {"$type": "array"}
                continue
        stored = {"$ifNull": [{"$getField": {"$literal": name}}, None]}
        exactly.append({"$eq": [stored, {"$literal": value}]})
    return query | ({"$expr": {"$and": exactly}} if exactly else {})


def deletion(write: Write) -> Fields:
    return {"q": matching(write.match), "limit": 1}


def upsert(write: Write) -> Fields:
    """Only a pipeline takes any name literally, but it is slower."""
    fields = write.fields or {}
    update: Any = fields
    if not write.replace and "_id" in write.match:
        fields = fields.copy()
        del fields["_id"]  # 1 finds 1.0, and may not change it
    if not _are_plain(tuple(fields)):
        merged = [{"_id": "$_id"} if write.replace else "$$ROOT", {"$literal": fields}]
        update = [{"$replaceWith": {"$mergeObjects": merged}}]
    elif not write.replace:
        update = {"$set": fields}
    return {"q": matching(write.match), "u": update, "upsert": True}


@lru_cache(16)
def _are_plain(names: Iterable[str]) -> bool:
    return all(map(is_plain_name, names))
