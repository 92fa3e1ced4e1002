"""The settings of the source."""

import re
from typing import ClassVar, Literal

from headrace import Problems, Secret, setting
from headrace.cdc import ChangeConfig

USUAL_SLOT = "conduitslot"


class PostgresSourceConfig(ChangeConfig):
    stream_setting: ClassVar = "tables"
    start_settings: ClassVar = {"snapshotMode": ("initial", "never")}
    offset_types: ClassVar = ("long", "comparable", "unordered")

    url: Secret = setting("The connection string.")
    table_list: list[str] = setting(
        "Each is `table` or `schema.table`. `*` is all of `public`, and `schema.*` all of another.",
        name="tables",
        default=[],
    )
    table: list[str] = setting("Another name for `tables`.", default=[])
    snapshot_mode: Literal["initial", "never"] = setting(
        "Whether the rows that are there already come first.", default="initial"
    )
    fetch_size: int = setting(
        "The most rows to take from a snapshot at once.",
        name="snapshot.fetchSize",
        default=50_000,
        minimum=1,
    )
    ordering_column: str = setting(
        "A column that orders the snapshot ahead of the key. It must be NOT NULL.", default=""
    )
    cdc_mode: Literal["auto", "logrepl"] = setting("Both mean logical replication.", default="auto")
    publication: str = setting(
        "The publication to create or use.", name="logrepl.publicationName", default="conduitpub"
    )
    slot: str = setting(
        "The replication slot to create or use.", name="logrepl.slotName", default=USUAL_SLOT
    )
    auto_cleanup: bool = setting(
        "Whether deleting the connector drops its slot and its publication.",
        name="logrepl.autoCleanup",
        default=True,
    )
    with_avro_schema: bool = setting(
        "Whether rows travel as Avro, where a host or a plugin is not Headrace's.",
        name="logrepl.withAvroSchema",
        default=True,
    )

    @property
    def tables(self) -> list[str]:
        return self.table_list + self.table

    @property
    def takes_snapshot(self) -> bool:
        return self.snapshot_mode == "initial"

    @property
    def uses_schemas(self) -> bool:
        return self.with_avro_schema

    def check(self) -> Problems:
        yield from super().check()
        if not self.tables:
            yield "tables", "is required"
        if not re.fullmatch(r"[a-z0-9_]{1,63}", self.slot):
            yield "logrepl.slotName", "must be up to 63 small letters, digits and underscores"
        if len(self.publication.encode()) > 63 or "\0" in self.publication:
            yield "logrepl.publicationName", "must be a name of up to 63 bytes"
