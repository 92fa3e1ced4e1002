"""What the snapshot and the stream both need of the server."""

import contextlib
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from bson import Timestamp
from pymongo.command_cursor import RawBatchCommandCursor

from headrace import Retry
from headrace.record import Fields
from headrace_mongo.config import MongoSourceConfig
from headrace_mongo.connection import Database
from headrace_mongo.values.raw import decode_all, split

_CLOSING_SECONDS = 1
_LARGE = 2**22


class Page(NamedTuple):
    documents: list[Any]
    """Fields, or Broken."""
    resume_token: Mapping[str, Any] | None = None
    """Of a change stream: how far the server has looked."""


class Query(NamedTuple):
    collection: str | None
    """None is the whole database."""
    options: Fields
    """Those of a `find`, or with a "pipeline", of an `aggregate`."""
    await_ms: int | None = None
    """For a change stream: how long the server waits for a change."""


@dataclass(frozen=True)
class Reader:
    database: Database
    config: MongoSourceConfig
    pace: Callable[[], tuple[int, float]]
    """How many documents to fetch next, and how long to wait for them."""

    def now(self) -> Timestamp:
        """The time of the primary's latest write."""
        time: Timestamp | None = self.database.command("ping").get("operationTime")
        if not time:
            raise Retry("MongoDB is still starting")
        return time

    def catalog(self) -> dict[str, Mapping[str, Any]]:
        """The server's description of each collection that the settings ask for, by name."""
        names = {"$in": self.config.names} if self.config.names else {"$regex": r"^(?!system\.)"}
        found = self.database.list_collections(filter={"name": names})
        return {entry["name"]: entry for entry in found}

    @contextlib.contextmanager
    def cursor(self, query: Query) -> Iterator[RawBatchCommandCursor[Fields]]:
        """It sees every write so far, whichever member it reads, and none that can be rolled back.

        The driver's own raw cursors can neither watch a database nor change their batch size.
        """
        database, (name, options, await_ms) = self.database, query
        command: Fields = {"find": name, "batchSize": 0}
        if "pipeline" in options:
            command = {"aggregate": name or 1, "cursor": {"batchSize": 0}}
        command |= options | {"readConcern": {"level": "majority", "afterClusterTime": self.now()}}
        member = database.read_preference
        with (
            database.client.start_session(causal_consistency=False) as session,
            database.cursor_command(command, session=session, read_preference=member) as opened,
        ):
            namespace = f"{database.name}.{name or '$cmd.aggregate'}"
            found: Fields = {"id": opened.cursor_id, "ns": namespace, "firstBatch": []}
            cursor = RawBatchCommandCursor(
                database["$cmd"], found, opened.address, max_await_time_ms=await_ms, session=session
            )
            with cursor:
                yield cursor

    def pages(self, query: Query) -> Iterator[Page]:
        """The server makes the next page while this one is worked on. A late page is empty."""
        fetcher, fetches = ThreadPoolExecutor(1, "mongo"), self._fetch(query)
        try:
            coming = fetcher.submit(next, fetches, None)
            while True:
                while not wait([coming], self.pace()[1]).done:
                    yield Page([])
                if not (fetched := coming.result()):
                    return
                raw, resume_token = fetched
                if len(raw) <= _LARGE:
                    coming = fetcher.submit(next, fetches, None)
                    yield Page(decode_all(raw), resume_token)
                else:  # decoding takes several times the room
                    yield from map(Page, map(decode_all, split(raw, _LARGE // 4)))
                    del raw, fetched
                    coming = fetcher.submit(next, fetches, None)
        finally:
            wait([fetcher.submit(fetches.close)], _CLOSING_SECONDS)
            fetcher.shutdown(wait=False)

    def _fetch(self, query: Query) -> Generator[tuple[bytes, Any]]:
        with self.cursor(query) as cursor:
            while cursor.alive:
                yield next_batch(cursor, self.pace()[0]), cursor._post_batch_resume_token


def next_batch(cursor: RawBatchCommandCursor[Fields], count: int) -> bytes:
    """Up to that many documents, and up to 16 MB."""
    cursor.batch_size(count)
    return cast(bytes, cursor.try_next() or b"")
