"""Finds tables by name, and reads them afresh in each transaction."""

from collections.abc import Sequence
from typing import Any

import psycopg

from headrace import Fatal, Retry
from headrace.changes import BadRecord
from headrace.sql.names import match_name, quote
from headrace.sql.table import NO_COLLECTION
from headrace_postgres.destination.codecs import FIRST_USER_OID, Codecs, Equality
from headrace_postgres.destination.session import Session
from headrace_postgres.destination.table import Column, PostgresTable

_NAMES = f"""
SELECT json_agg(json_build_array(nspname, relname, pg_table_is_visible(c.oid)))
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p') AND relpersistence <> 't' AND c.oid >= {FIRST_USER_OID}
"""
# Foreign keys are internal triggers, so those that the session does not fire do not count either.
_TABLE = """
WITH family AS (SELECT $1::regclass::oid AS oid UNION SELECT relid FROM pg_partition_tree($1)),
triggers AS (
  SELECT tgisinternal, tgconstrrelid FROM pg_trigger JOIN family ON family.oid = tgrelid
  WHERE tgenabled::text IN ('A', CASE current_setting('session_replication_role')
                                 WHEN 'replica' THEN 'R' ELSE 'O' END)),
indexes AS (
  SELECT i.*, ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = indrelid
                    AND attnum = ANY (indkey[0:indnkeyatts - 1]) ORDER BY attnum) AS names
  FROM pg_index i JOIN family ON family.oid = indrelid JOIN pg_class c ON c.oid = indexrelid
  WHERE (indisunique OR indisexclusion) AND (indrelid = $1 OR NOT c.relispartition)),
checks AS (
  SELECT conkey FROM pg_constraint JOIN family ON family.oid = conrelid WHERE contype = 'c')
SELECT json_build_object(
  'is_partitioned', relkind = 'p', 'is_partition', relispartition,
  'unlogged', (SELECT min(oid::regclass::text) FROM pg_class JOIN family USING (oid)
               WHERE relpersistence = 'u' AND relkind = 'r'),
  'columns', (
    SELECT json_agg(json_build_object(
      'name', attname, 'type', ARRAY[atttypid::int8, atttypmod], 'not_null', attnotnull,
      'declared', format_type(atttypid, atttypmod), 'is_domain', typtype = 'd',
      'is_computed', attgenerated <> '', 'identity', attidentity,
      'default', (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef
                  WHERE adrelid = attrelid AND adnum = attnum),
      'is_checked', EXISTS (SELECT FROM checks WHERE attnum = ANY (conkey)),
      'is_loose', (SELECT NOT collisdeterministic FROM pg_collation WHERE oid = attcollation)
    ) ORDER BY attnum)
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
  'primary_key', (SELECT names FROM indexes WHERE indisprimary AND indrelid = c.oid),
  'unique_keys', (SELECT json_agg(names) FROM indexes
                  WHERE indrelid = c.oid AND indisunique AND indisvalid AND indimmediate
                    AND indpred IS NULL AND indexprs IS NULL),
  'unique_indexes', (SELECT count(*) FROM indexes),
  'has_checks', EXISTS (SELECT FROM checks) OR relrowsecurity,
  'has_foreign_keys', EXISTS (SELECT FROM triggers WHERE tgisinternal AND tgconstrrelid <> 0),
  'has_triggers', EXISTS (SELECT FROM triggers WHERE NOT tgisinternal) OR relhasrules,
  'checks_after_statements', EXISTS (SELECT FROM indexes WHERE NOT indimmediate)
    OR EXISTS (SELECT FROM triggers JOIN family ON family.oid = tgconstrrelid))
FROM pg_class c WHERE c.oid = $1
"""


class Catalog:
    def __init__(self, session: Session, key: Sequence[str]) -> None:
        self._session, self._key = session, key
        self._codecs = Codecs(session)
        self._spellings: dict[str, tuple[str, str]] = {}
        self._are_fresh = False
        self._tables: dict[tuple[str, str], PostgresTable] = {}

    def forget(self) -> None:
        """For a new transaction."""
        self._tables.clear()
        self._codecs.forget()
        self._are_fresh = False

    def find(self, given: str) -> PostgresTable:
        """Raises BadRecord if there is no such table."""
        if not given:
            raise BadRecord(NO_COLLECTION)
        # A table with the exact name may have come since the last look.
        if given not in self._spellings and not self._are_fresh:
            self._spellings, self._are_fresh = self._read_spellings(), True
        if not (spelling := match_name(given, self._spellings)):
            raise BadRecord(f'there is no table "{given}"; create it')
        name = self._spellings[spelling]
        if name not in self._tables:
            self._tables[name] = self._read(*name)
        return self._tables[name]

    def _read_spellings(self) -> dict[str, tuple[str, str]]:
        bare, qualified = {}, {}
        for schema, name, is_on_the_search_path in self._session.value(_NAMES) or ():
            for own in (name, quote(name)):
                if is_on_the_search_path:
                    bare[own] = schema, name
                for prefix in (schema, quote(schema)):
                    qualified[f"{prefix}.{own}"] = schema, name
        return bare | qualified

    def _read(self, schema: str, name: str) -> PostgresTable:
        identifier = f"{quote(schema)}.{quote(name)}"
        # Or a column could get a smaller scale between this look and the write.
        self._session.send(f"LOCK TABLE ONLY {identifier} IN ROW EXCLUSIVE MODE", prepare=False)
        try:
            found = self._session.value(_TABLE, identifier)
        except psycopg.errors.UndefinedTable, psycopg.errors.InvalidSchemaName:
            raise Retry(f"the table {identifier} has been dropped or renamed") from None
        if found["unlogged"]:
            raise Fatal(
                f"a crash of the server would empty the table {identifier}; "
                f"run: ALTER TABLE {found['unlogged']} SET LOGGED"
            )
        described = found["columns"] or ()
        table = PostgresTable(
            name=name if schema == "public" else f"{schema}.{name}",
            columns={column["name"]: self._column(column) for column in described},
            generated={c["name"] for c in described if c["is_computed"] or c["identity"]},
            primary_key=tuple(found["primary_key"] or ()),
            unique_keys=list(map(tuple, found["unique_keys"] or ())),
            identifier=identifier,
            own_rows=identifier if found["is_partitioned"] else f"ONLY {identifier}",
            chosen_key=self._key,
            unique_indexes=found["unique_indexes"],
            has_checks=any(found[what] for what in ("has_checks", "is_partitioned", "is_partition"))
            or any(column["is_domain"] or column["is_computed"] for column in described),
            has_foreign_keys=found["has_foreign_keys"],
            has_triggers=found["has_triggers"],
            is_partition=found["is_partition"],
            checks_after_statements=found["checks_after_statements"],
        )
        for column in self._key:
            if table.column_of(column) not in table.columns:
                raise Fatal(
                    f'the table {identifier} lacks "{column}", which the setting "key" names'
                )
        return table

    def _column(self, found: dict[str, Any]) -> Column:
        codec = self._codecs(*found["type"])
        if found["is_loose"]:
            codec = codec._replace(equality=min(codec.equality, Equality.LOOSE))
        counts = found["identity"] or "nextval(" in (found["default"] or "")
        is_required = found["not_null"] and not found["default"]
        return Column(
            found["declared"],
            codec,
            found["not_null"],
            found["is_computed"],
            is_fixed=found["identity"] == "a",
            may_be_left_out=not (
                counts or is_required or found["is_checked"] or found["is_domain"]
            ),
        )
