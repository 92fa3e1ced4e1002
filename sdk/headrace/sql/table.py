"""What must be known of a table, and which records go to it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from headrace.changes import BadRecord
from headrace.columns import group_indexes, is_uniform

NO_COLLECTION = 'the record has no collection to name its table; set "table"'


@dataclass(eq=False)
class Table[ColumnT](ABC):
    name: str
    columns: dict[str, ColumnT]
    generated: set[str]
    """The columns that the database fills."""
    primary_key: tuple[str, ...]
    unique_keys: list[tuple[str, ...]]

    @abstractmethod
    def column_of(self, field: str) -> str:
        """The name that the field's column has, or would have."""

    @abstractmethod
    def convert(self, field: str, values: Sequence[Any]) -> Sequence[Any]:
        """The values as the field's column takes them. Raises BadRecord."""

    def key_for(self, key_fields: Collection[str]) -> tuple[str, ...] | None:
        """The columns that identify a record with such a key. None if no index can."""
        wanted = set(map(self.column_of, key_fields))
        for columns in self.unique_keys:
            if set(columns) == wanted:
                return columns
        if self.primary_key and set(self.primary_key) < wanted:
            extra = min(wanted.difference(self.primary_key))
            raise BadRecord(f'the primary key lacks the key field "{extra}", so rows would merge')
        return self.primary_key or (None if wanted else ())

    def others(self, columns: Collection[str]) -> list[str]:
        """The columns that a full image with only these fields clears."""
        kept = {*columns, *self.generated, *self.primary_key}
        return [name for name in self.columns if name not in kept]


def route[T: Hashable](
    tables: Sequence[T], identity: Callable[[T], Hashable] | None = None
) -> list[tuple[T, Sequence[int]]]:
    """Each table, with the indexes of its records. Those of one `identity` are one table."""
    if is_uniform(tables):
        return [(tables[0], range(len(tables)))] if tables else []
    groups = group_indexes(map(identity, tables) if identity else tables)
    return [(tables[indexes[0]], indexes) for indexes in groups.values()]
