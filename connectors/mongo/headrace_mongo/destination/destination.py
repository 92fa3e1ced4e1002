"""Routes records to their collections, and says how far it got."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import groupby

from headrace import Batch, Destination, Reject, Retry
from headrace.columns import group_indexes, is_uniform, select
from headrace_mongo.config import NAME_RULE, MongoDestinationConfig, is_collection_name
from headrace_mongo.connection import Client, database_of, new_client, translating_errors
from headrace_mongo.destination.collection import Collection
from headrace_mongo.destination.commands import Commands
from headrace_mongo.destination.writes import Planner, Write

_MOST_REMEMBERED = 10_000


class MongoDestination(Destination[MongoDestinationConfig]):
    _client: Client | None = None

    def configure(self, config: MongoDestinationConfig) -> None:
        self._planner = Planner(config)

    @translating_errors()
    def open(self) -> None:
        # What a look-up finds can spare a write, so it must be as durable as one.
        self._client = new_client(
            self.config, readPreference="primary", readConcernLevel="majority"
        )
        commands = Commands(database_of(self._client, self.config))
        self._collection = lru_cache(_MOST_REMEMBERED)(partial(Collection, commands))

    def write(self, records: Batch) -> None:
        names = self.config.collection.render_each(records)
        bad = {name: _bad_name(name) for name in set(names) if not is_collection_name(name)}
        reasons = {i: bad[name] for i, name in enumerate(names) if name in bad} if bad else {}
        for step in _steps(self._planner.plan(records, reasons)):
            try:
                reasons |= self._apply(step, names)
            except Retry as outage:
                # What is done must not be done again: a keyless delete would take another row.
                if reasons:
                    raise Reject(reasons, written=step[0].index) from None
                outage.written = step[0].index
                raise
        if reasons:
            raise Reject(reasons, written=len(records))

    def teardown(self) -> None:
        if self._client:
            self._client.close()

    @translating_errors()
    def _apply(self, writes: Sequence[Write], names: list[str]) -> dict[int, str]:
        if writes[0].origin:
            return self._collection(names[writes[0].index]).find_and_apply(writes[0])
        if is_uniform(names):
            return self._collection(names[0]).apply(writes)
        reasons: dict[int, str] = {}
        for name, own in group_indexes(names[write.index] for write in writes).items():
            reasons |= self._collection(name).apply(select(writes, own))
        return reasons


def _steps(writes: list[Write]) -> Iterator[list[Write]]:
    """A write that depends on what is stored goes alone, after those before it."""
    for _, step in groupby(writes, lambda write: write.index if write.origin else None):
        yield list(step)


def _bad_name(name: str) -> str:
    if not name:
        return 'the record has no collection; set "collection"'
    return f'the collection "{name:.300}" is not possible: {NAME_RULE}'
