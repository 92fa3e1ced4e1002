"""The generator's settings."""

from datetime import timedelta
from pathlib import Path
from typing import ClassVar, Literal

from headrace import Config, Problems, SourceConfig, setting

FieldType = Literal["int", "string", "time", "bool", "duration", "float"]

_OF_CHANGE_CAPTURE = [
    "asPulse",
    "backoffSteps",
    "commitMs",
    "disableReconnect",
    "dlq.*",
    "ignoreTerminate",
    "offset.type",
    "on*Fail",
    "resumeReset",
    "retriesPerStep",
]


class Shape(Config):
    """What the records of one collection look like."""

    format_type: Literal["raw", "structured", "file"] | None = setting(
        "The payload: fields as JSON bytes (raw), fields (structured), or a file's bytes.",
        name="format.type",
        default=None,
    )
    fields: dict[str, FieldType] = setting("A field's type, by its name.", name="format.options")
    path: str = setting(
        "For the type file: the file that is every payload.", name="format.options.path", default=""
    )
    operations: list[Literal["create", "update", "delete", "snapshot"]] = setting(
        "The operations to draw from.", default=["create"]
    )

    @property
    def file(self) -> Path:
        return Path(self.path)

    def check(self) -> Problems:
        if not self.operations:
            yield "operations", "is an empty list"
        if self.format_type == "file":
            if not self.path:
                yield "format.options.path", "is required with the type file"
            for name in self.fields:
                yield f"format.options.{name}", "has no use with the type file"
        elif self.path:
            yield "format.options.path", "is only for the type file; give the field another name"
        elif self.format_type and not self.fields:
            yield "format.options.*", "needs at least one field, as in format.options.id: int"
        elif self.fields and not self.format_type:
            yield "format.type", "is required with format.options"


class GeneratorConfig(Shape, SourceConfig):
    refused: ClassVar = {
        "pollMs": 'set "ms" or "rate"',
        "ignoreResume": 'to start afresh, run "headrace reset"',
        **dict.fromkeys(_OF_CHANGE_CAPTURE, "no system's changes are read, so leave it out"),
    }

    collections: dict[str, Shape] = setting("The same for each named collection.")
    record_count: int = setting(
        "The source ends after this many. 0 is endless.", default=0, minimum=0
    )
    seed: int = setting("The same seed and settings give the same records.", default=0)
    rate: float = setting("Records a second. 0 is unlimited.", default=0, minimum=0)
    read_time: timedelta = setting(
        "The gap between records; another way to give a rate.", default=timedelta(0)
    )
    ms: int = setting(
        "In place of a format and a rate: one record with a rising id every so many milliseconds.",
        default=0,
        minimum=0,
    )
    burst_time: timedelta = setting(
        "How long each burst lasts.", name="burst.generateTime", default=timedelta(seconds=1)
    )
    sleep_time: timedelta = setting(
        "The pause between bursts. 0 is no pause.", name="burst.sleepTime", default=timedelta(0)
    )

    @property
    def shapes(self) -> dict[str, Shape]:
        """By collection; the top-level one has no name."""
        return ({"": self} if self.format_type else {}) | self.collections

    @property
    def records_per_second(self) -> float:
        gap = self.ms / 1000 or self.read_time.total_seconds()
        return 1 / gap if gap else self.rate

    def check(self) -> Problems:
        yield from Shape.check(self)
        yield from SourceConfig.check(self)
        for name, shape in self.collections.items():
            if not shape.format_type:
                yield f"collections.{name}.format.type", "is required"
        if self.ms and (self.shapes or self.operations != ["create"]):
            yield "ms", "makes records of its own; to pace a format, use rate"
        if not self.ms and not self.shapes:
            yield "format.type", "is required, unless there are collections or ms"
        if sum(map(bool, (self.rate, self.read_time, self.ms))) > 1:
            yield "rate", "only one of rate, readTime and ms can be given"
        if self.sleep_time and not self.burst_time:
            yield "burst.generateTime", "must be more than 0"
