"""Documents as records."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from operator import itemgetter
from typing import Any, NamedTuple

from headrace import Batch, Operation, Record, Rows
from headrace.columns import MetadataColumns, group_indexes, is_blank, is_uniform, select
from headrace.record import COLLECTION, CREATED_AT, IMAGE, Data, Metadata
from headrace.values.convert import EPOCH
from headrace_mongo.values import TYPES
from headrace_mongo.values.natural import each, naturalize
from headrace_mongo.values.raw import Broken

_MICROSECOND = timedelta(microseconds=1)


class Documents(NamedTuple):
    """Columns of equal length."""

    positions: Sequence[bytes]
    operations: Sequence[Operation]
    collections: Sequence[str]
    times: Sequence[datetime | None]
    befores: Sequence[Any]
    states: Sequence[Any]
    """The whole document, or Broken. Of a deleted one, only its `_id`."""

    def to_batch(self) -> Batch:
        """Each collection's documents are converted together, as they tend to be alike."""
        deletes = [operation is Operation.DELETE for operation in self.operations]
        traits = self.collections, deletes, list(map(type, self.states))
        if all(map(is_uniform, traits)):
            return self._as_one_kind()
        return Batch.interleave(
            [
                (indexes, Documents._make(select(own, indexes) for own in self)._as_one_kind())
                for indexes in group_indexes(zip(*traits, strict=True)).values()
            ]
        )

    def _as_one_kind(self) -> Batch:
        count, shared = len(self.states), {COLLECTION: self.collections[0]}
        if isinstance(self.states[0], Broken):
            return Batch.of(
                [
                    Record.unreadable(position, state.data, state.reason, shared)
                    for position, state in zip(self.positions, self.states, strict=True)
                ]
            )
        states, hints = naturalize(self.states)
        ids = states.columns["_id"] if isinstance(states, Rows) else map(itemgetter("_id"), states)
        afters: Sequence[Data] = [None] * count
        if self.operations[0] is not Operation.DELETE:
            afters, shared = states, shared | {IMAGE: "full"}
        metadata = _metadata(shared, each(hints, count), self.times)
        keys = Rows({"_id": list(ids)})
        return Batch(self.positions, self.operations, metadata, keys, self._befores(), afters)

    def _befores(self) -> Sequence[Data]:
        """One that cannot be read is left out, so that it does not hold up its own repair."""
        if is_blank(self.befores):
            return self.befores
        known = [before for before in self.befores if isinstance(before, dict)]
        natural = iter(naturalize(known)[0] if known else ())
        return [next(natural) if isinstance(before, dict) else None for before in self.befores]


def _metadata(
    shared: dict[str, str], hints: list[str], times: Sequence[datetime | None]
) -> Sequence[dict[str, str]]:
    """As shared mappings, unless most records would need their own."""
    spell = cache(_nanoseconds)

    @cache
    def mapping(hint: str, time: datetime | None) -> Metadata:
        return Metadata(shared | {TYPES: hint} | ({CREATED_AT: spell(time)} if time else {}))

    if is_uniform(hints) and is_uniform(times):
        return [mapping(hints[0], times[0])] * len(hints)
    if times[0] is None or len(set(times)) * 4 < len(times):
        return list(map(mapping, hints, times))
    columns: dict[str, Sequence[Any]] = {name: [text] * len(hints) for name, text in shared.items()}
    return MetadataColumns(columns | {TYPES: hints, CREATED_AT: list(map(spell, times))})


def _nanoseconds(time: datetime) -> str:
    return f"{(time.replace(tzinfo=UTC) - EPOCH) // _MICROSECOND}000"
