"""The keyspace's tables as the cluster describes them, with statements prepared for them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from headrace import Fatal
from headrace.changes import BadRecord
from headrace.sql.names import match_name, quote
from headrace.suggest import did_you_mean
from headrace_cassandra.codecs import UserTypes, codec_for
from headrace_cassandra.config import CassandraConfig, TableOptions
from headrace_cassandra.scalars import Codec, scalar_codecs


@dataclass
class Table:
    session: Any
    name: str
    qualified: str
    options: TableOptions
    types: dict[str, str]
    codecs: dict[str, Codec]
    partition_key: list[str]
    primary_key: list[str]
    regular: list[str]
    """The columns that belong to one row and are no part of its key."""
    _inserted: list[str] = field(default_factory=list)
    _statements: dict[str, Any] = field(default_factory=dict)

    @property
    def lists(self) -> set[str]:
        """The columns that gain their items again when a write is repeated with the same time."""
        return {column for column, cql in self.types.items() if cql.startswith("list<")}

    def identity(self, key: Mapping[str, bytes]) -> list[Any]:
        """Equal for keys of one row. In a clustering column, the decimals 1.0 and 1.00 are one."""
        return [
            key[name] if name in self.partition_key else self.codecs[name].order(key[name])
            for name in self.primary_key
        ]

    def insert(self, columns: Collection[str]) -> tuple[bytes, list[str]]:
        """A statement's id, and its columns: these, and any that earlier records had.

        Leaving values unset spares the server a statement for every combination of fields.
        The write time follows the columns, and then the time to live, if one is configured.
        """
        self._inserted = list(dict.fromkeys([*self.primary_key, *self._inserted, *columns]))
        names, marks = ", ".join(map(quote, self._inserted)), ", ".join("?" * len(self._inserted))
        cql = f"INSERT INTO {self.qualified} ({names}) VALUES ({marks}) USING TIMESTAMP ?"
        return self._prepare(cql + " AND TTL ?" * bool(self.options.ttl)), self._inserted

    def delete(self) -> bytes:
        """Its values are the write time and the primary key."""
        match = " AND ".join(f"{quote(column)} = ?" for column in self.primary_key)
        return self._prepare(f"DELETE FROM {self.qualified} USING TIMESTAMP ? WHERE {match}")

    def _prepare(self, cql: str) -> bytes:
        if cql not in self._statements:  # kept, or the driver could not prepare it again
            self._statements[cql] = self.session.prepare(cql)
        return bytes(self._statements[cql].query_id)


class Schema:
    def __init__(self, session: Any, config: CassandraConfig) -> None:
        self._session, self._config = session, config
        self._scalars = scalar_codecs(config.zone, config.allow_rounding)
        rows = session.execute("SELECT keyspace_name FROM system_schema.keyspaces")
        keyspaces = [row.keyspace_name for row in rows]
        if not (keyspace := match_name(config.keyspace, keyspaces)):
            hint = did_you_mean(config.keyspace, keyspaces)
            raise Fatal(f'the keyspace "{config.keyspace}" does not exist{hint}')
        self.keyspace = keyspace
        self._description: tuple[dict[str, list[Any]], dict[str, dict[str, str]]] = {}, {}
        self._tables: dict[str, Table] = {}
        self.refresh()

    @property
    def has_lists_in_use(self) -> bool:
        return any(table.lists for table in self._tables.values())

    def refresh(self) -> bool:
        """Returns whether anything has changed."""
        columns: dict[str, list[Any]] = {}
        for row in self._query("table_name, column_name, kind, position, type", "columns"):
            columns.setdefault(row.table_name, []).append(row)
        rows = self._query("type_name, field_names, field_types", "types")
        user_types = {name: dict(zip(fields, types, strict=True)) for name, fields, types in rows}
        changed = (columns, user_types) != self._description
        if changed:
            self._description, self._tables = (columns, user_types), {}
        return changed

    def table(self, given: str) -> Table:
        """Raises BadRecord if there is no such table, or it cannot be written safely."""
        columns, user_types = self._description
        if not given:
            raise BadRecord('the record has no collection to name its table; set "table"')
        if not (name := match_name(given, columns)):
            raise BadRecord(f'the table "{given}" does not exist{did_you_mean(given, columns)}')
        if name not in self._tables:
            self._tables[name] = self._build(name, columns[name], user_types)
        return self._tables[name]

    def _build(self, name: str, rows: list[Any], user_types: UserTypes) -> Table:
        types = {row.column_name: row.type for row in rows}
        if "counter" in types.values():
            raise BadRecord(f'the table "{name}" has counters, which a replay would add to twice')

        def of_kind(kind: str) -> list[str]:
            ordered = sorted(rows, key=lambda row: row.position)
            return [row.column_name for row in ordered if row.kind == kind]

        return Table(
            self._session,
            name,
            f"{quote(self.keyspace)}.{quote(name)}",
            self._config.options_for(name),
            types,
            {column: codec_for(cql, self._scalars, user_types) for column, cql in types.items()},
            partition_key=of_kind("partition_key"),
            primary_key=of_kind("partition_key") + of_kind("clustering"),
            regular=of_kind("regular"),
        )

    def _query(self, what: str, table: str) -> Any:
        cql = f"SELECT {what} FROM system_schema.{table} WHERE keyspace_name = %s"
        return self._session.execute(cql, [self.keyspace])
