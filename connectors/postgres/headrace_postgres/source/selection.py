"""Which tables are read, and how that has changed since the last connection."""

import logging
from collections.abc import Sequence

from headrace import Fatal
from headrace.cdc import Terminate
from headrace.component import Context
from headrace.folder import Note
from headrace.suggest import did_you_mean
from headrace_postgres.connection import Connection
from headrace_postgres.source.config import PostgresSourceConfig
from headrace_postgres.source.slot import end_of_log
from headrace_postgres.source.tables import Table, all_tables, matching

log = logging.getLogger(__name__)


class Selection:
    """The log does not tell of a drop or a rename, so the catalog is compared with a note."""

    def __init__(self, connection: Connection, config: PostgresSourceConfig, context: Context):
        self._connection, self._config = connection, config
        self._note = note_of_tables(context)
        self._earlier: dict[str, dict[str, int]] = self._note.load() or {}
        self._departures = note_of_departures(context)
        self._catalog = all_tables(connection)
        self._found = {typed: matching(typed, self._catalog) for typed in config.tables}
        self.tables = {table.oid: table for found in self._found.values() for table in found}

    @property
    def has_run_before(self) -> bool:
        return bool(self._earlier)

    @property
    def familiar(self) -> list[Table]:
        """Those that were read before, too."""
        earlier = {oid for typed in self._found for oid in self._earlier.get(typed, {}).values()}
        return [table for oid, table in self.tables.items() if oid in earlier]

    @property
    def _vanished(self) -> dict[int, str]:
        """By OID, the collections that were read before and are now gone or something else."""
        return {
            oid: collection
            for typed in self._found
            for collection, oid in self._earlier.get(typed, {}).items()
            if oid not in self.tables or self.tables[oid].collection != collection
        }

    def departed(self, lsn: int) -> dict[int, str]:
        """By OID, the vanished collections that may still have changes after this place."""
        return {oid: name for oid, name, end in self._departures.load() or () if end > lsn}

    def check(self) -> None:
        for typed, found in self._found.items():
            if not (found or typed.endswith("*") or typed in self._earlier):
                hint = did_you_mean(typed, [table.collection for table in self._catalog])
                raise Fatal(f'setting "tables": there is no table "{typed}"{hint}')
        if not (self.tables or self._earlier):
            raise Fatal('setting "tables": no table matches')
        if problems := [f'"{t.collection}" {t.problem}' for t in self.tables.values() if t.problem]:
            raise Fatal("the table " + "; the table ".join(problems))

    def carry_on(self) -> None:
        """For a start that continues the last one."""
        vanished = self._vanished
        for collection in vanished.values():
            what = f'the table "{collection}" was dropped or renamed'
            if not self._config.ignore_terminate:
                raise Terminate(b"", what).error()
            log.warning("%s; going on", what)
        if vanished:
            end, earlier = end_of_log(self._connection), self._departures.load() or []
            self._departures.save(earlier + [[oid, name, end] for oid, name in vanished.items()])

    def remember(self) -> None:
        current = {
            typed: {table.collection: table.oid for table in found}
            for typed, found in self._found.items()
        }
        if current != self._earlier:
            self._note.save(current)

    def is_outdated(self) -> bool:
        """A new table counts once it is fit, since its key may be added a moment after it."""
        catalog = all_tables(self._connection)
        found = [table for typed in self._found for table in matching(typed, catalog)]
        counted = [table for table in found if table.oid in self.tables or not table.problem]
        return _outline(counted) != _outline(list(self.tables.values()))


def note_of_tables(context: Context) -> Note:
    return Note(context.state_dir, "tables")


def note_of_departures(context: Context) -> Note:
    return Note(context.state_dir, "departures")


def _outline(tables: Sequence[Table]) -> set[tuple[int, str, tuple[str, ...], str | None]]:
    return {(table.oid, table.collection, tuple(table.key), table.problem) for table in tables}
