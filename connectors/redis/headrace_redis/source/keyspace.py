"""The changes of keys: whatever differs from what the pipeline has been told.

A token is the id of the list of seen keys, the number of a batch, and whether the first scan is
still going on. The scan is the same for a snapshot and for making up for lost notifications.

Redis does not say which database a flush was for, nor whether it restarted with its data. So when
the server's era changes, the source counts how many of the seen keys are left.
"""

from collections.abc import Iterator, Sequence
from itertools import compress
from operator import ne

from headrace import Batch, Operation, Record
from headrace.cdc import Event, HistoryGone, Quiet, Reconnect, Start, Terminate
from headrace.columns import MetadataColumns, is_uniform, select
from headrace.record import COLLECTION, IMAGE, Metadata
from headrace_redis.config import EXPIRES_AT, TYPE
from headrace_redis.link import checked, pack
from headrace_redis.source.fields import original, rows_of
from headrace_redis.source.reader import Reader, batch_tokens
from headrace_redis.source.seen import SeenKeys
from headrace_redis.source.values import MISSING, Values, fetch, for_each, payload_of, strings_in
from headrace_redis.source.watch import Watch

_PAGE = 10_000
_SNAPSHOT, _CHANGES = "snapshot", "changes"
_NOTHING = Batch.of([])


class KeyspaceReader(Reader):
    _seen: SeenKeys | None = None
    _list_id = ""

    @property
    def seen(self) -> SeenKeys:
        self._seen = self._seen or SeenKeys(self.source.context.state_dir)
        return self._seen

    def connect(self) -> None:
        listener = self.new_link()
        super().connect()
        if self.config.master and listener.name != self.link.name:
            raise Reconnect("the master has just changed")
        self._pattern = (self.config.key or "*").encode()
        self._watch = Watch(listener, self.link, self._pattern)

    def disconnect(self) -> None:
        super().disconnect()
        if self._seen:
            self._seen.close()
        self._seen = None

    def begin(self, start: Start) -> bytes:
        self._list_id = self.seen.renew(repr((self.config.address.database, self._pattern)))
        self._number, self._phase = 0, _SNAPSHOT
        return self._token()

    def stream(self, token: bytes) -> Iterator[Event]:
        self._list_id, number, self._phase = token.decode().split("/")
        if not self.seen.resume(self._list_id, int(number)):
            folder = self.source.context.state_dir
            raise HistoryGone(f"the list of seen keys in {folder} is missing or out of date")
        self._number = int(number) + 1
        watch = self._watch
        while True:
            if watch.needs_scan:
                watch.needs_scan = False
                yield from self._scan()
                self._phase = _CHANGES
            watch.listen(0 if len(watch) else self.source.timeout)
            if len(watch):
                yield from self._refresh(watch.take(self.source.limit))
            elif not watch.needs_scan:
                yield Quiet(self._token())

    def confirm(self, token: bytes) -> None:
        list_id, number, _ = token.decode().split("/")
        if self._seen and list_id == self._list_id:
            self._seen.acked = int(number)

    def keep_alive(self) -> None:
        self._watch.listen(0)

    def _token(self) -> bytes:
        return f"{self._list_id}/{self._number}/{self._phase}".encode()

    def _scan(self) -> Iterator[Event]:
        yield from self._check_for_flush()
        for keys in self.seen.pages(_PAGE):
            self.link.send(for_each(["EXISTS *"], keys))
            found = checked(self.link.receive(len(keys)))
            yield from self._refresh([key for key, n in zip(keys, found, strict=True) if not n])
        cursor = None
        while cursor != b"0":
            self.link.send(pack([("SCAN", cursor or 0, "MATCH", self._pattern, "COUNT", _PAGE)]))
            ((cursor, keys),) = checked(self.link.receive(1, as_text=False))
            yield from self._refresh(sorted(set(keys)))

    def _check_for_flush(self) -> Iterator[Event]:
        """A flush is a truncate, not deletes. Past it, the list of seen keys begins anew."""
        if (era := self._watch.era()) == self.seen.era:
            return
        listed = gone = 0
        for keys in self.seen.pages(_PAGE):
            listed += len(keys)
            gone += len(keys) - self.link.call("EXISTS", *keys)
            yield _NOTHING
        if is_emptied := gone > listed / 2:
            what = f"{gone:,} of {listed:,} keys are gone after a flush, swap, restart or failover"
            yield Terminate(self._token(), what)
            self._watch.needs_scan = True
        self.seen.enter(era, is_emptied=is_emptied)

    def _refresh(self, keys: Sequence[bytes]) -> Iterator[Event]:
        """Yields the records of those that have changed, and at least once."""
        start = 0
        while some := keys[start : start + self.source.limit]:
            start += len(some)
            for values in fetch(self.link, some, self.config.max_record_bytes):
                # The news of a flush may be yet to come, or be waiting for the end of a scan.
                if values.kind == MISSING or self._watch.needs_scan:
                    yield from self._check_for_flush()
                yield self._changes(values)
            self._watch.listen(0)
        yield _NOTHING

    def _changes(self, values: Values) -> Batch:
        old, new = self.seen.digests(values.keys), values.digests()
        changed = list(compress(range(len(new)), map(ne, old, new)))
        if not changed:
            return _NOTHING
        if (count := len(changed)) < len(new):
            values, new = values.select(changed), select(new, changed)
        self.seen.record(self._number, values.keys, new)
        token = self._token()
        self._number += 1
        tokens = batch_tokens(count, token, self._token())
        if values.kind == MISSING:
            metadata = Metadata({COLLECTION: self.config.collection, TYPE: MISSING})
            return Batch.uniform(tokens, Operation.DELETE, metadata, values.keys, [None] * count)
        operations = [Operation.SNAPSHOT] * count
        if self._phase == _CHANGES:
            operations = [Operation.CREATE if old[i] is None else Operation.UPDATE for i in changed]
        columns = tokens, operations, self._metadata(values), values.keys, [None] * count
        if values.kind == "string":
            return Batch(*columns, values.contents)
        if values.kind == "hash" and (rows := rows_of(values.contents)):
            return Batch(*columns, rows)
        records = Batch(*columns, values.contents)
        return Batch.of([_with_payload(record, values.kind) for record in records])

    def _metadata(self, values: Values) -> Sequence[dict[str, str]]:
        shared = {COLLECTION: self.config.collection, TYPE: values.kind, IMAGE: "full"}
        count = len(values.keys)
        if values.expiries[0] < 0 and is_uniform(values.expiries):
            return [Metadata(shared)] * count
        expiries = [str(expiry) if expiry >= 0 else None for expiry in values.expiries]
        return MetadataColumns(
            {n: [text] * count for n, text in shared.items()} | {EXPIRES_AT: expiries}
        )


def _with_payload(record: Record, kind: str) -> Record:
    """For a record whose `after` is still the server's reply."""
    try:
        record.after = payload_of(kind, record.after)
    except ValueError as problem:
        assert isinstance(record.key, bytes)
        name = record.key.decode(errors="backslashreplace")
        content = original(list(strings_in(record.after)))
        metadata = record.metadata | {"key": name}
        return Record.unreadable(
            record.position, content, f'the key "{name:.200}" {problem}', metadata
        )
    return record
