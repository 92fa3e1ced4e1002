"""Records stored by column, so that work on them happens inside library loops."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import groupby, repeat
from operator import attrgetter, iadd, itemgetter
from typing import Any, Self, TypeVar, overload

from headrace.record import Data, Fields, Operation, Record

T = TypeVar("T")


@dataclass(slots=True)
class Rows(Sequence[Fields]):
    """Structured data with the same fields in every row: one list of values for each field.

    It reads as a sequence of dicts, which are made only on demand. There is at least one field.
    """

    columns: dict[str, Sequence[Any]]

    @classmethod
    def of(cls, rows: Sequence[Fields]) -> "Rows":
        """Dicts that all have the fields of the first, by column."""
        if isinstance(rows, Rows):
            return rows
        return cls({name: list(map(itemgetter(name), rows)) for name in rows[0]})

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __iter__(self) -> Iterator[Fields]:
        rows = zip(*self.columns.values(), strict=True)
        return map(dict, map(zip, repeat(tuple(self.columns)), rows))

    @overload
    def __getitem__(self, index: int) -> Fields: ...
    @overload
    def __getitem__(self, index: slice) -> "Rows": ...
    def __getitem__(self, index: int | slice) -> "Fields | Rows":
        picked = {name: values[index] for name, values in self.columns.items()}
        return Rows(picked) if isinstance(index, slice) else picked


class DelimitedRows(Rows):
    """Rows of text cells that are still one string each, and are split when first read.

    They travel unsplit, so the cells of a CSV file are made once, in the destination.
    """

    __slots__ = ("_split", "lines", "names", "separator")

    def __init__(self, names: Sequence[str], separator: str, lines: Sequence[str]) -> None:
        """Each line has one cell for each name, and the separator is in no cell."""
        self.names, self.separator, self.lines = names, separator, lines
        self._split: dict[str, Sequence[Any]] | None = None

    @property
    def columns(self) -> dict[str, Sequence[Any]]:  # type: ignore[override]
        if self._split is None:
            cells = self.separator.join(self.lines).split(self.separator) if self.lines else []
            self._split = {name: cells[i :: len(self.names)] for i, name in enumerate(self.names)}
        return self._split

    def __len__(self) -> int:
        return len(self.lines)

    def __iter__(self) -> Iterator[Fields]:
        rows = map(str.split, self.lines, repeat(self.separator))
        return map(dict, map(zip, repeat(self.names), rows))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return DelimitedRows(self.names, self.separator, self.lines[index])
        return dict(zip(self.names, self.lines[index].split(self.separator), strict=True))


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
    def of(cls, records: Sequence[Record]) -> "Batch":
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
    def join(cls, batches: Sequence["Batch"]) -> "Batch":
        if len(batches) == 1:
            return batches[0]
        return cls(*map(_join, zip(*(batch.columns for batch in batches), strict=True)))

    @property
    def columns(self) -> tuple[Sequence[Any], ...]:
        return self.positions, self.operations, self.metadata, self.keys, self.befores, self.afters

    def select(self, indexes: Sequence[int]) -> "Batch":
        """The records at these indexes, which rise."""
        if len(indexes) == len(self):
            return self
        return Batch(*(_select(column, indexes) for column in self.columns))

    def distinct_metadata(self) -> list[dict[str, str]]:
        """Each metadata mapping once, however many records share it."""
        return list({id(metadata): metadata for metadata, _ in groupby(self.metadata)}.values())

    def map_metadata(self, function: Callable[[dict[str, str]], T]) -> list[T]:
        """`function` of each record's metadata, called once for each distinct mapping."""
        known: dict[int, T] = {}
        results: list[T] = []
        for metadata, run in groupby(self.metadata):
            if id(metadata) not in known:
                known[id(metadata)] = function(metadata)
            results += [known[id(metadata)]] * len(list(run))
        return results

    def __len__(self) -> int:
        return len(self.positions)

    def __iter__(self) -> Iterator[Record]:
        return map(Record, *self.columns)

    @overload
    def __getitem__(self, index: int) -> Record: ...
    @overload
    def __getitem__(self, index: slice) -> "Batch": ...
    def __getitem__(self, index: int | slice) -> "Record | Batch":
        picked: list[Any] = [column[index] for column in self.columns]
        return Batch(*picked) if isinstance(index, slice) else Record(*picked)


def is_uniform(column: Sequence[Any]) -> bool:
    """Whether all items are equal. Quick when they are one object, or the two ends differ."""
    return not column or (column[0] == column[-1] and column.count(column[0]) == len(column))


def is_blank(column: Sequence[Data]) -> bool:
    """Whether no record has data in this column."""
    return not column or (column[0] is None and is_uniform(column))


def group_indexes(labels: Iterable[T]) -> dict[T, list[int]]:
    """Where each distinct label occurs."""
    groups = defaultdict(list)
    for index, label in enumerate(labels):
        groups[label].append(index)
    return groups


def _join(parts: Sequence[Sequence[Any]]) -> Sequence[Any]:
    texts = [part for part in parts if isinstance(part, DelimitedRows)]
    if len(texts) == len(parts) and is_uniform([(part.names, part.separator) for part in texts]):
        return DelimitedRows(texts[0].names, texts[0].separator, _join([t.lines for t in texts]))
    tables = [part.columns for part in parts if isinstance(part, Rows)]
    if len(tables) == len(parts) and is_uniform(list(map(tuple, tables))):
        return Rows({name: _join([table[name] for table in tables]) for name in tables[0]})
    return reduce(iadd, parts, [])


def _select(column: Sequence[Any], indexes: Sequence[int]) -> Sequence[Any]:
    if isinstance(column, Rows):
        return Rows({name: _select(values, indexes) for name, values in column.columns.items()})
    return list(map(column.__getitem__, indexes))
