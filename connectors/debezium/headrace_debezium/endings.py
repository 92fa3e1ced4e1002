"""Finds the drops and renames of captured tables among the changes of schema."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from headrace.jvm.machine import java
from headrace_debezium import crossing

_WORD = r"""(?:`(?:[^`]|``)+`|"(?:[^"]|"")+"|[\w$]+)"""
_NAME = rf"({_WORD}(?:\s*\.\s*{_WORD})?)"
_PAIR = re.compile(rf"(?i){_NAME}\s+(?:(?:NOWAIT|WAIT\s+\d+)\s+)?TO\s+{_NAME}")
_ALTER = re.compile(rf"(?is)ALTER\s+(?:\w+\s+)*?TABLE\s+(?:IF\s+EXISTS\s+)?{_NAME}.*\bRENAME\b")


class Endings:
    def __init__(self, properties: dict[str, str]) -> None:
        self._properties = properties

    def of(self, event: Any) -> str | None:
        """As in `the table "orders" was dropped`."""
        change = event.value()
        source, database = change.get("source"), change.get("databaseName")
        if str(source.get("snapshot")) not in ("false", "None"):
            return None
        statement = re.sub(r"(?s)/\*.*?\*/", " ", str(change.get("ddl") or "")).strip()
        if re.match(r"(?i)DROP\s+(DATABASE|SCHEMA)\b", statement):
            is_captured = self._filters.databaseFilter().test(database)
            return f'the database "{database}" was dropped' if is_captured else None
        tables = str(source.get("table") or "").split(",")
        if any(one.get("type") == "DROP" for one in change.get("tableChanges")):
            what, names = "dropped", [[table] for table in tables]
        else:
            what, names = "renamed", list(renamed_tables(statement, tables[0]))
        for *qualifier, table in names:
            schema = change.get("schemaName")
            levels = (
                (database, *(qualifier or [schema]))
                if schema
                else (*(qualifier or [database]), None)
            )
            identifier = java("io.debezium.relational.TableId")(*levels, table)
            if self._filters.dataCollectionFilter().isIncluded(identifier):
                return f'the table "{table}" was {what}'
        return None

    @cached_property
    def _filters(self) -> Any:
        """Changes of schema come for other tables too."""
        task = java(self._properties["connector.class"])().taskClass().newInstance()
        return task.preStart(crossing.configuration(self._properties)).getConfig().getTableFilters()


def renamed_tables(statement: str, present_name: str) -> Iterator[list[str]]:
    """The old and the new names, each maybe after its database. The event has only the new."""
    if re.match(r"(?i)RENAME\s+TABLE", statement):
        yield from (_levels(name) for pair in _PAIR.findall(statement) for name in pair)
    elif match := _ALTER.match(statement):
        old = _levels(match[1])
        if old[-1].casefold() != present_name.casefold():
            yield from (old, [present_name])


def _levels(name: str) -> list[str]:
    words = re.findall(_WORD, name)
    return [w[1:-1].replace(w[0] * 2, w[0]) if w[0] in '`"' else w for w in words]
