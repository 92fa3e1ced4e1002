"""Lets a replay converge where old changes collide with the rows that later ones have made."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from headrace import Batch
from headrace.changes import BadRecord, with_fields
from headrace.sql.shapes import Irregular
from headrace_postgres.destination.table import PostgresTable


def overwritten(
    records: Batch,
    tables: Sequence[PostgresTable | None],
    collided: Collection[int],
    rejected: Collection[int],
) -> Iterator[int]:
    """Those of the `collided` whose every effect a later, written record of the batch undoes.

    Their rows are just as they would be had they been written, so they are not lost.
    """
    concerned = {tables[index] for index in collided}
    settled: dict[PostgresTable, dict[Any, set[str]]] = {}
    """For each row, the columns that later records have set."""
    for index in reversed(range(min(collided), len(records))):
        table = tables[index]
        if table is None or table not in concerned or (index in rejected and index not in collided):
            continue
        rows = settled.setdefault(table, {})
        try:
            run = table.shape(with_fields(records[index : index + 1])).checked(table)
        except Irregular, BadRecord:
            rows.clear()  # a changed key carries earlier values to another row
            continue
        if not run.key_columns:
            continue
        row = run.key_columns, next(run.keys())
        columns = {*run.key_columns, *(table.others(()) if run.deletes else run.columns)}
        if index not in rejected:
            rows.setdefault(row, set()).update(table.columns if run.deletes else columns)
        elif columns <= rows.get(row, set()):
            yield index
