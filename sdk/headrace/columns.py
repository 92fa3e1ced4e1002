"""The columns of a batch: their compact forms, and what works on any column."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, groupby, repeat
from operator import iadd, itemgetter
from typing import Any, overload

from headrace.record import Data, Fields, Metadata


@dataclass(slots=True)
class Rows(Sequence[Fields]):
    """Structured data with the same fields in every row: one list of values for each field.

    It reads as a sequence of dicts, which are made only on demand. There is at least one field.
    """

    columns: dict[str, Sequence[Any]]

    @classmethod
    def of(cls, rows: Sequence[Fields]) -> Rows:
        """Dicts that all have the fields of the first, by column."""
        if isinstance(rows, Rows):
            return rows
        return cls({name: list(map(itemgetter(name), rows)) for name in rows[0]})

    @classmethod
    def if_alike(cls, rows: Sequence[Fields]) -> Sequence[Fields]:
        """The dicts by column, if they have the same fields in the same order. Else as they are."""
        names = list(rows[0])
        # A name cannot repeat within a dict, but two short dicts could pass for a long one.
        if not names or set(map(len, rows)) != {len(names)}:
            return rows
        if list(chain.from_iterable(rows)) != names * len(rows):
            return rows
        values = list(chain.from_iterable(map(dict.values, rows)))
        return cls({name: values[index :: len(names)] for index, name in enumerate(names)})

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __iter__(self) -> Iterator[Fields]:
        rows = zip(*self.columns.values(), strict=True)
        return map(dict, map(zip, repeat(tuple(self.columns)), rows))

    @overload
    def __getitem__(self, index: int) -> Fields: ...
    @overload
    def __getitem__(self, index: slice) -> Rows: ...
    def __getitem__(self, index: int | slice) -> Fields | Rows:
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


class MetadataColumns(Rows):
    """Metadata that differs from record to record. None means that a record lacks an item."""

    __slots__ = ()

    def __iter__(self) -> Iterator[Fields]:
        rows = super().__iter__()
        if any(None in values for values in self.columns.values()):
            rows = map(_without_none, rows)
        return map(Metadata, rows)

    def __getitem__(self, index: Any) -> Any:
        picked = {name: values[index] for name, values in self.columns.items()}
        return (
            MetadataColumns(picked) if isinstance(index, slice) else Metadata(_without_none(picked))
        )


@dataclass(slots=True)
class NumberedPositions(Sequence[bytes]):
    """Positions that are a prefix and then a number in decimal. Few of them are ever spelled."""

    prefixes: Sequence[bytes]
    numbers: Sequence[int]

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[bytes]:
        return map(b"%b%d".__mod__, zip(self.prefixes, self.numbers, strict=True))

    @overload
    def __getitem__(self, index: int) -> bytes: ...
    @overload
    def __getitem__(self, index: slice) -> NumberedPositions: ...
    def __getitem__(self, index: int | slice) -> bytes | NumberedPositions:
        if isinstance(index, slice):
            return NumberedPositions(self.prefixes[index], self.numbers[index])
        return b"%b%d" % (self.prefixes[index], self.numbers[index])


def _without_none(row: Fields) -> Fields:
    return {name: value for name, value in row.items() if value is not None}


def is_uniform(column: Sequence[Any]) -> bool:
    """Whether all items are equal. Quick when they are one object, or the two ends differ."""
    return not column or (column[0] == column[-1] and column.count(column[0]) == len(column))


def runs[T](column: Sequence[T]) -> list[tuple[T, int]]:
    """Each stretch of equal items, as its first item and its length."""
    if column and is_uniform(column):
        return [(column[0], len(column))]
    return [(item, len(list(run))) for item, run in groupby(column)]


def is_blank(column: Sequence[Data]) -> bool:
    """Whether no record has data in this column."""
    return not column or (column[0] is None and is_uniform(column))


def group_indexes[T](labels: Iterable[T]) -> dict[T, list[int]]:
    """Where each distinct label occurs."""
    groups = defaultdict(list)
    for index, label in enumerate(labels):
        groups[label].append(index)
    return groups


def join(parts: Sequence[Sequence[Any]]) -> Sequence[Any]:
    numbered = [part for part in parts if isinstance(part, NumberedPositions)]
    if len(numbered) == len(parts):
        return NumberedPositions(
            join([part.prefixes for part in numbered]), join([part.numbers for part in numbered])
        )
    sparse = [part for part in parts if isinstance(part, MetadataColumns)]
    if len(sparse) == len(parts):
        names = dict.fromkeys(name for part in sparse for name in part.columns)
        filled = {n: [p.columns.get(n) or [None] * len(p) for p in sparse] for n in names}
        return MetadataColumns({name: join(pieces) for name, pieces in filled.items()})
    texts = [part for part in parts if isinstance(part, DelimitedRows)]
    if len(texts) == len(parts) and is_uniform([(part.names, part.separator) for part in texts]):
        return DelimitedRows(texts[0].names, texts[0].separator, join([t.lines for t in texts]))
    tables = [part.columns for part in parts if isinstance(part, Rows)]
    if len(tables) == len(parts) and is_uniform(list(map(tuple, tables))):
        return Rows({name: join([table[name] for table in tables]) for name in tables[0]})
    return reduce(iadd, parts, [])


def select(column: Sequence[Any], indexes: Sequence[int]) -> Sequence[Any]:
    """The items at these indexes."""
    if isinstance(indexes, range) and indexes.step == 1:
        return column[indexes.start : indexes.stop]
    if isinstance(column, NumberedPositions):
        return NumberedPositions(select(column.prefixes, indexes), select(column.numbers, indexes))
    if isinstance(column, Rows):
        kind = MetadataColumns if isinstance(column, MetadataColumns) else Rows
        return kind({name: select(values, indexes) for name, values in column.columns.items()})
    if len(indexes) < 2:  # for which `itemgetter` makes no tuple
        return [column[index] for index in indexes]
    return list(itemgetter(*indexes)(column))
