"""The settings of the destination."""

from datetime import timedelta
from typing import ClassVar

from headrace import DestinationConfig, Problems, Secret, Template, setting
from headrace.template import BY_COLLECTION


class PostgresDestinationConfig(DestinationConfig):
    stream_setting: ClassVar = "table"

    url: Secret = setting("The connection string.")
    table: Template = setting("`table` or `schema.table`, or a template.", default=BY_COLLECTION)
    key: list[str] = setting(
        "The columns that identify a row. By default, the record's key or the primary key does.",
        default=[],
    )
    timeout: timedelta = setting(
        "How long a statement, or a wait for a lock, may take before the batch is tried again.",
        default=timedelta(minutes=1),
    )

    def check(self) -> Problems:
        yield from super().check()
        if not timedelta(milliseconds=1) <= self.timeout <= timedelta(hours=24):
            yield "timeout", "must be between 1ms and 24h"
