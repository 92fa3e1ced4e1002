"""Arranges checked records into few runs, with the same result as applying them one by one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from itertools import chain, groupby, repeat
from typing import Any, cast

from headrace.changes import Change, fold
from headrace.columns import Rows, group_indexes
from headrace.record import Fields
from headrace.sql.shapes import Irregular, Run
from headrace.sql.table import Table

type _Key = tuple[Any, ...]
"""A row's table, and then its key."""


class Order(Enum):
    """How much of the records' order the tables can tell."""

    LAST = auto()
    """Nothing sees or refuses the states that a row passes through."""
    BY_ROW = auto()
    """Each change must be made, but no row depends on another."""
    STRICT = auto()


def plan(shapes: Sequence[tuple[Sequence[int], Run]], order: Order) -> Iterable[Run]:
    """Takes each run with the places of its records. Only in STRICT order can a run repeat a key.

    Raises Irregular if the records of a table differ in what identifies a row.
    """
    runs = [run for _, run in shapes]
    key_columns = {run.table: run.key_columns for run in runs}
    if any(run.key_columns != key_columns[run.table] for run in runs):
        raise Irregular
    if len(runs) == 1 if order is Order.STRICT else not _repeat_a_key(runs):
        return runs

    by_place = dict(chain(*(zip(places, _changes(run), strict=True) for places, run in shapes)))
    changes = list(map(by_place.__getitem__, sorted(by_place)))
    arrange = {Order.LAST: _folded, Order.BY_ROW: _in_rounds, Order.STRICT: _in_order}[order]
    return (_run(like, key_columns) for like in arrange(changes))


def without_repeats(run: Run) -> Iterator[Run]:
    """The run, cut wherever a key comes again."""
    start = 0
    if _repeat_a_key([run]):
        seen: set[_Key] = set()
        for index, key in enumerate(run.keys()):
            if key in seen:
                yield run.part(start, index)
                start, seen = index, set()
            seen.add(key)
    yield run.part(start, run.size) if start else run


def _repeat_a_key(runs: Sequence[Run]) -> bool:
    keyed = [run for run in runs if run.key_columns]
    keys = (r.keys() if len(r.key_columns) > 1 else r.columns[r.key_columns[0]] for r in keyed)
    return len(set(chain(*keys))) < sum(run.size for run in keyed)


def _folded(changes: list[Change]) -> Iterator[list[Change]]:
    changes = list(fold(changes))
    yield from _alike([Change(c.key, None) for c in changes if c.replace or c.fields is None])
    yield from _alike([change for change in changes if change.fields is not None])


def _in_rounds(changes: list[Change]) -> Iterator[list[Change]]:
    """Every row's first change, then every row's second, and so on."""
    counts: Counter[object] = Counter()
    rounds: dict[int, list[Change]] = {}
    for change in changes:
        counts[change.key] += 1
        rounds.setdefault(counts[change.key], []).append(change)
    return chain.from_iterable(map(_alike, rounds.values()))


def _in_order(changes: list[Change]) -> Iterator[list[Change]]:
    return (list(like) for _, like in groupby(changes, _kind))


def _alike(changes: list[Change]) -> Iterator[list[Change]]:
    for indexes in group_indexes(map(_kind, changes)).values():
        yield list(map(changes.__getitem__, indexes))


def _kind(change: Change) -> tuple[Any, ...]:
    return cast(_Key, change.key)[0], *(change.fields or ())


def _changes(run: Run) -> Iterator[Change]:
    keys = zip([run.table] * run.size, *map(run.columns.__getitem__, run.key_columns), strict=True)
    return map(Change, keys, repeat(None) if run.deletes else Rows(run.columns))


def _run(like: list[Change], key_columns: dict[Table[Any], tuple[str, ...]]) -> Run:
    table = cast(_Key, like[0].key)[0]
    key = key_columns[table]
    if like[0].fields is None:
        _, *values = zip(*(cast(_Key, change.key) for change in like), strict=True)
        return Run(table, key, dict(zip(key, values, strict=True)), deletes=True)
    rows = Rows.of([cast(Fields, change.fields) for change in like])
    return Run(table, key, rows.columns, deletes=False)
