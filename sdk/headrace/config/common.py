"""The `sdk.*` settings, which every connector has."""

from collections.abc import Mapping
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal

from headrace.config.kinds import parse_template
from headrace.config.model import Config, Problems, setting
from headrace.formats.records import RecordFormat, record_format

MAX_RECORD_BYTES = 64 * 2**20


class CommonConfig(Config):
    stream_setting: ClassVar[str] = ""
    """The setting that takes the name of a system's stream, such as a topic or a table."""
    start_settings: ClassVar[Mapping[str, tuple[str, str]]] = {}
    """For a source: by name, the values for a start at the oldest record and at the upcoming."""

    batch_size: int = setting(
        "The most records in a batch. 0 leaves it to the SDK, which batches by itself.",
        name="sdk.batch.size",
        default=0,
        minimum=0,
    )
    batch_delay: timedelta = setting(
        "How long to wait for a batch to fill. With 0, whatever is ready goes at once.",
        name="sdk.batch.delay",
        default=timedelta(0),
    )
    state_dir: Path | None = setting(
        "Under Conduit: the connector's private folder. By default, in ~/.local/state/headrace.",
        default=None,
    )
    extract_key_schema: bool = setting(
        "Whether structured keys travel as Avro, where a host or a plugin is not Headrace's.",
        name="sdk.schema.extract.key.enabled",
        default=True,
    )
    extract_payload_schema: bool = setting(
        "The same for payloads.", name="sdk.schema.extract.payload.enabled", default=True
    )


class SourceConfig(CommonConfig):
    """The base of a source's settings."""

    max_record_bytes: int = setting(
        "The size of the largest record. A larger one stops the pipeline.",
        name="sdk.record.maxBytes",
        default=MAX_RECORD_BYTES,
        minimum=1024,
        maximum=2**30,
    )
    schema_type: Literal["avro"] = setting(
        "The kind of schema.", name="sdk.schema.extract.type", default="avro"
    )
    key_subject: str = setting(
        "The subject of keys' schemas, after the collection and a dot.",
        name="sdk.schema.extract.key.subject",
        default="key",
    )
    payload_subject: str = setting(
        "The same for payloads.", name="sdk.schema.extract.payload.subject", default="payload"
    )
    has_schema_context: bool = setting(
        "Whether subjects begin with a context and a colon.",
        name="sdk.schema.context.enabled",
        default=True,
    )
    schema_context: str = setting(
        "The context. By default, the connector's id.", name="sdk.schema.context.name", default=""
    )

    @property
    def uses_schemas(self) -> bool:
        """Override this if the connector has a switch of its own."""
        return True


class DestinationConfig(CommonConfig):
    """The base of a destination's settings."""

    rate_per_second: float = setting(
        "The most records to write in a second. 0 is unlimited.",
        name="sdk.rate.perSecond",
        default=0,
        minimum=0,
    )
    rate_burst: int = setting(
        "The most records to write at once under a rate limit. 0 is one second's worth.",
        name="sdk.rate.burst",
        default=0,
        minimum=0,
    )
    format_name: Literal["opencdc/json", "debezium/json", "payload", "template"] = setting(
        "How a record is spelled where it is written as bytes.",
        name="sdk.record.format",
        default="opencdc/json",
    )
    format_options: str = setting(
        "The template for the record format `template`, or the options of `debezium/json`.",
        name="sdk.record.format.options",
        default="",
    )

    @cached_property
    def record_format(self) -> RecordFormat:
        """Turns records into bytes, as the user asked."""
        if self.format_name == "debezium/json":
            return record_format(self.format_name, options=self.format_options)
        template = parse_template(self.format_options) if self.format_options else None
        return record_format(self.format_name, template)

    def check(self) -> Problems:
        yield from super().check()
        needed, optional = self.format_name == "template", self.format_name == "debezium/json"
        if needed != bool(self.format_options) and not optional:
            problem = "is needed with the format template, and only there or with debezium/json"
            yield "sdk.record.format.options", problem
            return
        try:
            _ = self.record_format
        except ValueError as error:
            yield "sdk.record.format.options", str(error)
