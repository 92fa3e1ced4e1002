"""What Debezium leaves undone on PostgreSQL: its slot, made-up old values, and large values."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jpype

from headrace import Batch, Operation
from headrace.cdc import HistoryGone
from headrace.jvm.machine import java
from headrace.values import from_json, to_text
from headrace_debezium import crossing, offsets, values
from headrace_debezium.config import DebeziumConfig
from headrace_debezium.shape import Envelope

_PACKAGE = "io.debezium.connector.postgresql"
_QUERY_MILLISECONDS = 30_000
_NO_SUCH_NAME = ("42703", "42P01")
_SLOT = "FROM pg_replication_slots WHERE slot_name = ? AND database = current_database()"
_IDENTITY = """
SELECT relreplident, (
  SELECT json_agg(attname) FROM pg_index JOIN pg_attribute ON attrelid = indrelid
  WHERE indrelid = c.oid AND attnum = ANY((indkey::int2[])[0:indnkeyatts - 1])
  AND CASE relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END
) FROM pg_class c WHERE c.oid = to_regclass(?)
"""


class Postgres:
    """A connection of our own, made from Debezium's settings when it is first needed."""

    def __init__(self, properties: dict[str, str]) -> None:
        self._config = java(f"{_PACKAGE}.PostgresConnectorConfig")(
            crossing.configuration(properties)
        )
        self._slot = properties.get("slot.name", "debezium")
        self._connection: Any = None

    def row(self, query: str, *parameters: str) -> list[str | None] | None:
        """The first row, as text."""
        if not self._connection:
            factory = java(f"{_PACKAGE}.connection.PostgresConnection")
            self._connection = factory(self._config.getJdbcConfig(), "Headrace").connection()
            self._connection.setNetworkTimeout(None, _QUERY_MILLISECONDS)
        with contextlib.closing(self._connection.prepareStatement(query)) as statement:
            for number, text in enumerate(parameters, 1):  # the server finds the types
                statement.setObject(number, text, java("java.sql.Types").OTHER)
            if not (found := statement.executeQuery()).next():
                return None
            cells = map(found.getString, range(1, found.getMetaData().getColumnCount() + 1))
            return [None if cell is None else str(cell) for cell in cells]

    def check_slot(self, token: bytes) -> None:
        """Debezium would go on from a slot that was made again, or that someone else has read."""
        for _, offset in offsets.parse(token):
            reached = max(offset.get(name, 0) for name in ("lsn", "lsn_proc", "lsn_commit"))
            slot = self.row(f"SELECT confirmed_flush_lsn - '0/0', restart_lsn {_SLOT}", self._slot)
            if not slot or not slot[1] or int(slot[0] or 0) > reached:
                state = "has moved past the stored offset" if slot and slot[1] else "is gone"
                raise HistoryGone(f'the replication slot "{self._slot}" {state}')

    def drop_slot(self, only_if_lost: bool = False) -> None:
        lost = " AND restart_lsn IS NULL" * only_if_lost
        self.row(f"SELECT pg_drop_replication_slot(slot_name) {_SLOT}{lost}", self._slot)

    def close(self) -> None:
        if self._connection:
            with contextlib.suppress(jpype.JException):
                self._connection.close()


class PostgresEnvelope(Envelope):
    def __init__(self, event: Any, config: DebeziumConfig, server: Postgres) -> None:
        super().__init__(event, config)
        self._server = server
        where = (self.metadata.get(f"debezium.{level}", "") for level in ("schema", "table"))
        self._table = ".".join(map(_quoted, where))
        kind, names = server.row(_IDENTITY, self._table) or ("f", None)
        self._logged = from_json(names) if names and kind != "f" else None
        """The only columns whose old values are in the log. None if all are."""

    def _decode(self, events: Any, positions: Sequence[bytes]) -> Batch:
        batch = super()._decode(events, positions)
        if self._logged and any(batch.befores):
            batch = self._without_made_up_values(batch)
        if isinstance(batch.afters, list):  # some may lack a value
            for record in batch:
                if record.operation == Operation.CREATE and record.key:
                    self._complete(record.key, record.after)
        return batch

    def _without_made_up_values(self, batch: Batch) -> Batch:
        """Where the log has no old value, Debezium puts a null, a zero or the column's default."""
        logged = self._logged or []
        keys, befores = list(batch.keys), list(batch.befores)
        for index, (key, before) in enumerate(zip(keys, befores, strict=True)):
            if isinstance(before, dict):
                befores[index] = {name: before[name] for name in logged if name in before}
                if batch.operations[index] == Operation.DELETE and not set(key or ()) <= set(
                    logged
                ):
                    keys[index] = None
        return replace(batch, keys=keys, befores=befores)

    def _complete(self, key: Any, after: Any) -> None:
        """The create of a key change lacks the large values, which no later record would bring."""
        match = " AND ".join(f"{_quoted(name)} = ?" for name in key)
        texts = [f"\\x{v.hex()}" if isinstance(v, bytes) else to_text(v) for v in key.values()]
        for name in self._row.fields.keys() - after.keys():
            query = (
                f"SELECT to_json({self._as_debezium_has_it(name)}) FROM {self._table} WHERE {match}"
            )
            try:
                (text,) = self._server.row(query, *texts) or [""]
            except java("java.sql.SQLException") as error:
                if str(error.getSQLState()) not in _NO_SUCH_NAME:
                    raise
                continue
            if text != "":  # otherwise a later record deletes the row, or moves it again
                value = None if text is None else from_json(text)
                after |= values.convert_row(self._row.fields, {name: value})

    def _as_debezium_has_it(self, name: str) -> str:
        schema, column = self.row_schema.field(name).schema(), _quoted(name)
        match str(schema.type().name()), values.column_type(schema):
            case "STRING", _:
                return (
                    f"to_json({column})::text"
                    if "Json" in str(schema.name())
                    else f"{column}::text"
                )
            case "BYTES", "BYTEA":
                return f"encode({column}, 'base64')"
            case "BYTES", _:
                return f"encode(convert_to({column}::text, 'UTF8'), 'base64')"
            case "ARRAY", kind if kind != "_BYTEA" and "JSON" not in kind:
                return column
        raise ValueError(f'the key has changed, and "{name}" needs REPLICA IDENTITY FULL for that')


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
