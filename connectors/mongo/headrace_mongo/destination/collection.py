"""Applies writes to one collection."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from operator import attrgetter
from typing import cast

from msgspec.structs import replace

from headrace import Fatal
from headrace.changes import BadRecord, Change, fold
from headrace.record import Fields
from headrace_mongo.destination.commands import DUPLICATE_KEY, Commands, Failure, blaming_records
from headrace_mongo.destination.statements import deletion, matching, upsert
from headrace_mongo.destination.writes import Write, id_of, is_by_id, key_of
from headrace_mongo.values.raw import Broken, decode_all, salvage, sendable

_KEY = attrgetter("key")


class Collection:
    def __init__(self, commands: Commands, name: str) -> None:
        self._commands, self._name = commands, name
        self._collection = commands.database[name]
        self._prepared: set[tuple[str, ...]] = {(), ("_id",)}
        self._is_keyed_by_id = True
        self._expects_new = False
        """Whether the last writes all made new documents, which an insert does much quicker."""

    def apply(self, writes: Sequence[Write]) -> dict[int, str]:
        """Returns the reasons for rejections, by record."""
        if reasons := self._prepare(writes):
            writes = [write for write in writes if write.index not in reasons]
        failures = self._send(_folded(writes))
        failed = [write for write in writes if write.key in failures] if failures else []
        counts = Counter(map(_KEY, failed))
        for write in failed:
            failure: Failure | None = failures[write.key]
            # Alone and in order, a write may yet pass, as when two documents swap a unique value.
            if counts[write.key] > 1 or failures[write.key].code == DUPLICATE_KEY:
                failure = self._send([write]).get(write.key)
            if failure:
                reasons[write.index] = failure.reason
        return reasons

    def find_and_apply(self, write: Write) -> dict[int, str]:
        """For a write that has an origin."""
        assert write.origin
        if reasons := self._prepare([write]):
            return reasons
        try:
            old = self._find(write.origin)
            if isinstance(old, Broken):
                raise BadRecord(f"the stored document cannot be read: {old.reason}")
            return self._move(write, old) if write.match else self._change_keyless(write, old)
        except BadRecord as error:
            return {write.index: str(error)}

    def _change_keyless(self, write: Write, old: Fields | None) -> dict[int, str]:
        if old:
            match = {"_id": old["_id"]}
            fields = None if write.fields is None else match | write.fields
            return self.apply([replace(write, key=key_of(match), match=match, fields=fields)])
        if write.fields is None or self._find(write.fields):
            return {}
        return {write.index: "no document matches the record's `before`"}

    def _move(self, write: Write, old: Fields | None) -> dict[int, str]:
        """The old document goes last, so that a replay finds what the record lacks."""
        assert write.origin and write.fields is not None
        if not old or key_of(write.origin) == write.key:
            return self.apply([write])
        removal = replace(write, key=key_of(write.origin), match=write.origin, fields=None)
        # On a replay the new document exists already, and the old key may belong to a later one.
        if not (write.replace or self._find(write.match)):
            del old["_id"]
            write = replace(write, fields=old | write.fields, replace=True)
        return self.apply([write]) or self.apply([removal])

    def _send(self, writes: Sequence[Write]) -> dict[Hashable, Failure]:
        """Each is for another document. Deletes go first, since they free unique values."""
        deletes = [write for write in writes if write.fields is None]
        upserts = [write for write in writes if write.fields is not None] if deletes else writes
        outcome = self._commands.run("delete", self._name, list(map(deletion, deletes)))
        failures = {deletes[index].key: failure for index, failure in outcome.failures.items()}
        if self._expects_new and self._is_keyed_by_id:
            documents = list(map(attrgetter("fields"), upserts))
            outcome = self._commands.run("insert", self._name, documents)
            upserts = [upserts[index] for index in sorted(outcome.failures)]
        if upserts:
            outcome = self._commands.run("update", self._name, list(map(upsert, upserts)))
            self._expects_new = outcome.upserted == len(upserts)
            failures |= {upserts[index].key: failure for index, failure in outcome.failures.items()}
        return failures

    def _find(self, fields: Fields) -> Fields | Broken | None:
        return self._first(matching(fields))

    @blaming_records()
    def _first(self, query: Fields) -> Fields | Broken | None:
        with self._collection.find_raw_batches(sendable(query), limit=1) as cursor:
            return next(iter(decode_all(b"".join(cast(Iterable[bytes], cursor)))), None)

    def _prepare(self, writes: Sequence[Write]) -> dict[int, str]:
        """Returns why, by record, the collection cannot go by a key."""
        reasons: dict[int, str] = {}
        for names in set(map(attrgetter("key_names"), writes)) - self._prepared:
            own = [write for write in writes if write.key_names == names]
            try:
                if is_by_id(own[0].match):
                    self._check_ids_come_from(names)
                else:
                    self._ensure_index(names)
                    self._is_keyed_by_id = False
                self._prepared.add(names)
            except BadRecord as error:
                reasons |= {write.index: str(error) for write in own}
        return reasons

    def _check_ids_come_from(self, names: tuple[str, ...]) -> None:
        """Documents with generated ids would be doubled by updates, and missed by deletes."""
        sample = salvage(self._first({"_id": {"$type": "objectId"}}) or {})
        if not sample.keys() >= set(names):
            return
        if id_of({name: sample[name] for name in names}) != sample["_id"]:
            raise Fatal(
                f'the collection "{self._name}" has documents whose _id is not made from the '
                f'key ({", ".join(names)}); set "matchBy" to fields'
            )

    @blaming_records()
    def _ensure_index(self, names: tuple[str, ...]) -> None:
        for index in self._collection.list_indexes():
            is_general = not (index.get("partialFilterExpression") or index.get("hidden"))
            if is_general and set(list(index["key"])[: len(names)]) == set(names):
                return
        self._collection.create_index(
            [(name, 1) for name in names],
            unique=True,
            partialFilterExpression={name: {"$exists": True} for name in names},
        )


def _folded(writes: Sequence[Write]) -> Sequence[Write]:
    last = dict(zip(map(_KEY, writes), writes, strict=True))
    if len(last) == len(writes):
        return writes
    changes = fold(Change(write.key, write.fields, write.replace) for write in writes)
    return [replace(last[c.key], fields=c.fields, replace=c.replace) for c in changes]
