"""Follows a change stream."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby, repeat
from typing import Any

from pymongo.errors import OperationFailure

from headrace import Batch, Operation
from headrace.cdc import Event, HistoryGone, Quiet, Terminate
from headrace.record import Fields
from headrace_mongo.connection import describe
from headrace_mongo.source import tokens
from headrace_mongo.source.lookup import Lookup
from headrace_mongo.source.reader import Query, Reader
from headrace_mongo.source.records import Documents
from headrace_mongo.values.raw import Broken, salvage

_OPERATIONS = {
    "insert": Operation.CREATE,
    "update": Operation.UPDATE,
    "replace": Operation.UPDATE,
    "delete": Operation.DELETE,
}
_NOTICES = ["drop", "rename", "dropDatabase", "invalidate", "create", "modify"]
_AWAIT_MS = 200
_TOKEN_NOT_FOUND, _HISTORY_LOST = 280, 286


def _unless_inserted(path: str) -> Fields:
    return {"$cond": [{"$eq": ["$operationType", "insert"]}, "$$REMOVE", path]}


# Flat and short, since every field costs time to decode.
_SHAPE = {
    "op": "$operationType",
    "coll": "$ns.coll",
    "time": "$wallTime",
    "after": "$fullDocument",
    "before": "$fullDocumentBeforeChange",
    "id": _unless_inserted("$documentKey._id"),
    "uuid": _unless_inserted("$collectionUUID"),
    "to": "$to",
}


class Stream:
    def __init__(self, reader: Reader) -> None:
        self._reader, self._config = reader, reader.config
        self._lookup = Lookup(reader)
        self._has_images = self._server_keeps_images()
        self._fragments: Fields = {}

    def follow(self, token: bytes) -> Iterator[Event]:
        """Ends when the stream has to be opened anew."""
        time = tokens.time_of(token)
        # The server would wait for that time to come, and leave out all changes until then.
        if time.time > self._reader.now().time:
            raise HistoryGone("the position is later than the server's last write")
        try:
            try:
                yield from self._follow(token)
            except OperationFailure as error:
                if error.code != _TOKEN_NOT_FOUND or self._is_of_a_watched_collection(token):
                    raise
                # Its collection has left the settings, so only its time is of use.
                yield from self._follow(tokens.before(time), delivered=token)
        except OperationFailure as error:
            if error.code in (_TOKEN_NOT_FOUND, _HISTORY_LOST):
                raise HistoryGone(f"the oplog lacks the position ({describe(error)})") from None
            raise

    def _follow(self, token: bytes, delivered: bytes = b"") -> Iterator[Event]:
        for page in self._reader.pages(self._query(token)):
            events = self._whole(page.documents)
            if delivered:
                events = [own for own in events if tokens.of_resume_token(own["_id"]) > delivered]
            for are_changes, run in groupby(events, lambda event: event["op"] in _OPERATIONS):
                if are_changes:
                    yield from self._changes(list(run))
                    continue
                for notice in run:
                    token = tokens.of_resume_token(notice["_id"])
                    what = self._describe(notice)
                    yield Terminate(token, what) if what else Quiet(token)
                    if notice["op"] == "invalidate" or self._images_have_come():
                        return
            if not events:
                known = None if self._fragments else page.resume_token
                yield Quiet(tokens.of_resume_token(known) if known else None)

    def _query(self, token: bytes) -> Query:
        names = self._config.names
        options = tokens.stream_options(token) | {"showExpandedEvents": True}
        if self._has_images:  # asking for them doubles the cost of an update, even in vain
            options["fullDocument"] = "whenAvailable"
            options["fullDocumentBeforeChange"] = (
                "off" if self._config.as_pulse else "whenAvailable"
            )
        wanted: Fields = {"operationType": {"$in": [*_OPERATIONS, *_NOTICES]}}
        if len(names) > 1:
            of_database = {"operationType": {"$in": ["dropDatabase", "invalidate"]}}
            wanted["$or"] = [{"ns.coll": {"$in": names}}, {"to.coll": {"$in": names}}, of_database]
        stages = [
            {"$changeStream": options},
            {"$match": wanted},
            {"$project": _SHAPE},
            {"$changeStreamSplitLargeEvent": {}},
        ]
        # A stream of one collection needs fewer rights.
        return Query(names[0] if len(names) == 1 else None, {"pipeline": stages}, _AWAIT_MS)

    def _whole(self, events: list[Any]) -> list[Fields]:
        """Joins the fragments of events over 16 MB. The last one's token is the event's."""
        if set(map(type, events)) != {dict}:
            events = list(map(salvage, events))
        if not any(map(dict.__contains__, events, repeat("splitEvent"))):
            return events
        whole = []
        for event in events:
            self._fragments |= event
            split = event.get("splitEvent")
            if not split or split["fragment"] == split["of"]:
                whole.append(self._fragments)
                self._fragments = {}
        return whole

    def _changes(self, changes: list[Fields]) -> Iterator[Event]:
        if "update" not in _column(changes, "op"):
            yield _to_batch(changes, _column(changes, "after"))
            return
        for part, documents in self._lookup.complete(changes):
            yield _to_batch(part, documents) if part else Quiet()
        if not part or part[-1] is not changes[-1]:
            yield Quiet(tokens.of_resume_token(changes[-1]["_id"]))

    def _describe(self, notice: Fields) -> str | None:
        """An invalidation only follows one of these. A view has no UUID."""
        match notice:
            case {"op": "drop", "coll": name, "uuid": _}:
                return f'the collection "{name}" was dropped'
            case {"op": "rename", "coll": name, "to": {"coll": new_name}}:
                return f'the collection "{name}" was renamed to "{new_name}"'
            case {"op": "dropDatabase"}:
                return f'the database "{self._config.database}" was dropped'
        return None

    def _is_of_a_watched_collection(self, token: bytes) -> bool:
        uuids = (entry["info"].get("uuid") for entry in self._reader.catalog().values())
        return any(uuid in token for uuid in uuids if uuid)

    def _images_have_come(self) -> bool:
        return not self._has_images and self._server_keeps_images()

    def _server_keeps_images(self) -> bool:
        return any(
            entry["options"].get("changeStreamPreAndPostImages", {}).get("enabled")
            for entry in self._reader.catalog().values()
        )


def _column(changes: Sequence[Fields], name: str) -> list[Any]:
    return list(map(dict.get, changes, repeat(name)))


def _to_batch(changes: Sequence[Fields], states: list[Any]) -> Batch:
    column = partial(_column, changes)
    operations = list(map(_OPERATIONS.__getitem__, column("op")))
    if Operation.DELETE in operations:
        pairs = zip(states, column("id"), strict=True)
        states = [state or (key if type(key) is Broken else {"_id": key}) for state, key in pairs]
    positions = list(map(tokens.of_resume_token, column("_id")))
    return Documents(
        positions, operations, column("coll"), column("time"), column("before"), states
    ).to_batch()
