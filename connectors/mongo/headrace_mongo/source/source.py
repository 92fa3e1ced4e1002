"""The source: its connection, and what the shared policy asks of it."""

import logging
from collections.abc import Iterator, Sequence

from headrace import Batch, Fatal, Retry
from headrace.cdc import ChangeSource, Event, Start
from headrace_mongo.config import EVERY, MongoSourceConfig
from headrace_mongo.connection import (
    SILENCE_SECONDS,
    Client,
    database_of,
    new_client,
    translating_errors,
)
from headrace_mongo.source import tokens
from headrace_mongo.source.reader import Reader
from headrace_mongo.source.snapshot import Copy, copy_database
from headrace_mongo.source.stream import Stream

log = logging.getLogger("headrace")

_SORTING_SECONDS = 3600
_ROUTER = "isdbgrid"


class MongoSource(ChangeSource[MongoSourceConfig]):
    _client: Client | None = None

    @translating_errors()
    def connect(self) -> str:
        config = self.config
        silence_seconds = SILENCE_SECONDS if config.ordering_field == "_id" else _SORTING_SECONDS
        self._client = client = new_client(config, silence_seconds)
        hello = client.admin.command("hello")
        if "isreplicaset" in hello:
            raise Retry("the server has not joined its replica set yet")
        if "setName" not in hello and hello.get("msg") != _ROUTER:
            raise Fatal("the server has no change streams; make it a replica set, even of one node")
        self._reader = Reader(database_of(client, config), config, self._pace)
        self._check_collections()
        return f"mongo/{hello.get('setName', '')}/{config.database}"

    def collections(self) -> Sequence[str]:
        """A whole database counts as one, since the stream has all of a collection that is new."""
        return self.config.names or [EVERY]

    def adopt(self, position: bytes) -> tuple[bytes, bool] | None:
        return tokens.of_conduit(position)

    @translating_errors()
    def begin(self, start: Start) -> bytes:
        if start == "NEWEST":
            return tokens.up_to(self._reader.now())
        oplog = self._reader.database.client.local["oplog.rs"]
        if not (oldest := oplog.find_one({}, {"ts": 1}, sort=[("$natural", 1)])):
            raise Fatal('the server does not show its oplog; set "resumeReset" to NEWEST')
        return tokens.before(oldest["ts"])

    def snapshot(self, collection: str, cursor: bytes | None, token: bytes) -> Iterator[Batch]:
        with translating_errors():
            if collection == EVERY:
                yield from copy_database(self._reader, cursor)
            else:
                yield from Copy(self._reader, collection).read(cursor)

    def stream(self, token: bytes) -> Iterator[Event]:
        with translating_errors():
            yield from Stream(self._reader).follow(token)

    def disconnect(self) -> None:
        if self._client:
            self._client.close()

    def _pace(self) -> tuple[int, float]:
        return min(self.limit, self.config.fetch_size), self.timeout

    def _check_collections(self) -> None:
        catalog = self._reader.catalog()
        for name in self.config.names:
            if name not in catalog:
                log.warning('the collection "%s" does not exist yet', name)
        for name, entry in catalog.items():
            if entry["type"] != "collection":
                kind = "a view" if entry["type"] == "view" else "a time series"
                problem = f'"{name}" is {kind}, whose changes MongoDB does not report'
                if self.config.names:
                    raise Fatal(f'{problem}; take it out of "collection"')
                log.warning("%s; it is left out", problem)
