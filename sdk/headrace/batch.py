"""Records stored by column, so that work on them happens inside library loops."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Self, overload

from headrace.columns import MetadataColumns, join, runs, select
from headrace.record import ERROR, Data, Operation, Record


@dataclass(slots=True)
class Batch(Sequence[Record]):
    """A sequence of records, held as six columns of equal length.

    Iterate over it for records, or use the columns where speed matters. The records are made on
    demand: assigning to one does not change the batch.
    """

    positions: Sequence[bytes]
    operations: Sequence[Operation]
    metadata: Sequence[dict[str, str]]
    keys: Sequence[Data]
    befores: Sequence[Data]
    afters: Sequence[Data]

    @classmethod
    def of(cls, records: Sequence[Record]) -> Batch:
        if isinstance(records, Batch):
            return records
        return cls(*(list(map(attrgetter(name), records)) for name in Record.__struct_fields__))

    @classmethod
    def uniform(
        cls,
        positions: Sequence[bytes],
        operation: Operation,
        metadata: dict[str, str],
        keys: Sequence[Data],
        afters: Sequence[Data],
    ) -> Self:
        """Records that share their operation and metadata, and have no `before`."""
        count = len(positions)
        return cls(positions, [operation] * count, [metadata] * count, keys, [None] * count, afters)

    @classmethod
    def join(cls, batches: Sequence[Batch]) -> Batch:
        if len(batches) == 1:
            return batches[0]
        return cls(*map(join, zip(*(batch.columns for batch in batches), strict=True)))

    @classmethod
    def interleave(cls, parts: Sequence[tuple[Sequence[int], Batch]]) -> Batch:
        """The records of all parts, ordered by the rising ranks that come with each part."""
        joined = cls.join([batch for _, batch in parts])
        if len(parts) == 1:
            return joined
        ranks = join([own for own, _ in parts])
        order = sorted(range(len(ranks)), key=ranks.__getitem__)
        return Batch(*(select(column, order) for column in joined.columns))

    @property
    def columns(self) -> tuple[Sequence[Any], ...]:
        return self.positions, self.operations, self.metadata, self.keys, self.befores, self.afters

    def select(self, indexes: Sequence[int]) -> Batch:
        """The records at these indexes, which rise."""
        if len(indexes) == len(self):
            return self
        return Batch(*(select(column, indexes) for column in self.columns))

    def metadata_values(self, name: str) -> Sequence[str | None]:
        """One item of each record's metadata, or None where it is missing."""
        if isinstance(self.metadata, MetadataColumns):
            return self.metadata.columns.get(name) or [None] * len(self)
        return self.map_metadata(lambda metadata: metadata.get(name))

    def metadata_names(self) -> Collection[str]:
        """The names that occur in the records' metadata, and maybe some more."""
        if isinstance(self.metadata, MetadataColumns):
            return self.metadata.columns.keys()
        return set().union(*(metadata for metadata, _ in runs(self.metadata)))

    def with_default_metadata(self, defaults: dict[str, str]) -> Batch:
        """The same records, with these items added where they are missing."""
        if not isinstance(self.metadata, MetadataColumns):
            return replace(self, metadata=self.map_metadata(defaults.__or__))
        columns = dict(self.metadata.columns)
        for name, text in defaults.items():
            if name not in columns:
                columns[name] = [text] * len(self)
            elif None in columns[name]:
                columns[name] = [text if own is None else own for own in columns[name]]
        return replace(self, metadata=MetadataColumns(columns))

    def unreadable(self) -> dict[int, str]:
        """Why, by index, for each record that stands in for a change its source could not read."""
        reasons = self.metadata_values(ERROR) if ERROR in self.metadata_names() else ()
        return {index: reason for index, reason in enumerate(reasons) if reason is not None}

    def map_metadata[T](self, function: Callable[[dict[str, str]], T]) -> list[T]:
        """`function` of each record's metadata, called once for each distinct mapping."""
        if isinstance(self.metadata, MetadataColumns):
            return list(map(function, self.metadata))
        known: dict[int, T] = {}
        results: list[T] = []
        for metadata, length in runs(self.metadata):
            if id(metadata) not in known:
                known[id(metadata)] = function(metadata)
            results += [known[id(metadata)]] * length
        return results

    def __len__(self) -> int:
        return len(self.positions)

    def __iter__(self) -> Iterator[Record]:
        return map(Record, *self.columns)

    @overload
    def __getitem__(self, index: int) -> Record: ...
    @overload
    def __getitem__(self, index: slice) -> Batch: ...
    def __getitem__(self, index: int | slice) -> Record | Batch:
        picked: list[Any] = [column[index] for column in self.columns]
        return Batch(*picked) if isinstance(index, slice) else Record(*picked)
