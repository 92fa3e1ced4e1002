"""Mends Debezium's rows from PostgreSQL: made-up old values, large values, and nested arrays."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from headrace import Batch, Operation
from headrace.jvm.machine import java
from headrace.values import from_json, to_text
from headrace_debezium import values
from headrace_debezium.config import DebeziumConfig
from headrace_debezium.postgres import Postgres
from headrace_debezium.shape import Envelope

_NO_SUCH_NAME = ("42703", "42P01")
_IDENTITY = """
SELECT relreplident, (
  SELECT json_agg(attname) FROM pg_index JOIN pg_attribute ON attrelid = indrelid
  WHERE indrelid = c.oid AND attnum = ANY((indkey::int2[])[0:indnkeyatts - 1])
  AND CASE relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END
) FROM pg_class c WHERE c.oid = to_regclass(?)
"""


class PostgresEnvelope(Envelope):
    def __init__(self, event: Any, config: DebeziumConfig, server: Postgres) -> None:
        super().__init__(event, config)
        self._server = server
        where = (self.metadata.get(f"debezium.{level}", "") for level in ("schema", "table"))
        self._table = ".".join(map(_quoted, where))
        kind, names = server.row(_IDENTITY, self._table) or ("f", None)
        self._logged: list[str] = from_json(names) if names and kind != "f" else []
        """The only columns whose old values are in the log. Empty if all are."""
        self._arrays = [name for name in self._row.fields if self._kind(name) == "ARRAY"]

    def _decode(self, events: Any, positions: Sequence[bytes]) -> Batch:
        batch = super()._decode(events, positions)
        if self._logged and any(batch.befores):  # for the others, it has a null, zero or default
            batch = replace(batch, befores=[self._logged_part(row) for row in batch.befores])
        if self._logged and not self._key.fields.keys() <= set(self._logged):
            rows = zip(batch.afters, batch.befores, strict=True)
            batch = replace(batch, keys=[self._logged_part(new or old) for new, old in rows])
        if self._arrays or isinstance(batch.afters, list):  # as Rows, none lacks a value
            for record in batch:
                self._check_arrays(record.key, record.after)
                if record.operation == Operation.CREATE and record.key:
                    self._complete(record.key, record.after)
        return batch

    def _logged_part(self, row: Any) -> Any:
        return row and {name: row[name] for name in self._logged if name in row}

    def _check_arrays(self, key: Any, after: Any) -> None:
        """For each inner array, Debezium puts a null or the name of a Java object."""
        for name in self._arrays:
            items = after and after.get(name)
            if items and all(item is None or str(item).startswith("[L") for item in items):
                nested = f"array_ndims({_quoted(name)}) > 1"
                if self._select("1", key or {}, nested):
                    raise ValueError(f'"{name}" has more than one dimension')

    def _complete(self, key: Any, after: Any) -> None:
        """The create of a key change lacks the large values, which no later record would bring."""
        for name in self._row.fields.keys() - after.keys():
            # Without the row, a later record deletes it or moves it again.
            if found := self._select(f"to_json({self._as_debezium_has_it(name)})", key):
                value = found[0] and from_json(found[0])
                after |= values.convert_row(self._row.fields, {name: value})

    def _select(self, expression: str, key: dict[str, Any], *more: str) -> list[str | None] | None:
        """From the table as it is now."""
        match = " AND ".join([*(f"{_quoted(name)} = ?" for name in key), *more])
        texts = [f"\\x{v.hex()}" if isinstance(v, bytes) else to_text(v) for v in key.values()]
        try:
            query = f"SELECT {expression} FROM {self._table} WHERE {match} LIMIT 1"
            return self._server.row(query, *texts)
        except java("java.sql.SQLException") as error:
            if str(error.getSQLState()) not in _NO_SUCH_NAME:
                raise
            return None

    def _as_debezium_has_it(self, name: str) -> str:
        schema, column = self.row_schema.field(name).schema(), _quoted(name)
        match self._kind(name), values.column_type(schema):
            case "STRING", _ if "Json" in str(schema.name()):
                return f"to_json({column})::text"
            case "STRING", _:
                return f"{column}::text"
            case "BYTES", "BYTEA":
                return f"encode({column}, 'base64')"
            case "BYTES", _:
                return f"encode(convert_to({column}::text, 'UTF8'), 'base64')"
            case "ARRAY", kind if kind != "_BYTEA" and "JSON" not in kind:
                return column
        raise ValueError(f'the key has changed, and "{name}" needs REPLICA IDENTITY FULL for that')

    def _kind(self, name: str) -> str:
        return str(self.row_schema.field(name).schema().type().name())


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
