"""The settings of the policy."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from headrace.cdc.events import Start
from headrace.config import Problems, SourceConfig, setting

OffsetType = Literal["long", "comparable", "unordered"]


class FailureConfig(SourceConfig):
    """The part of the policy that also suits a source which keeps its own positions."""

    on_resume_fail: Literal["FATAL", "SKIP", "MUTE"] = setting(
        "When the changes after the position are gone: stop, or start afresh.", default="FATAL"
    )
    on_record_fail: Literal["FATAL", "DLQ", "SKIP", "MUTE"] = setting(
        "When a change cannot be read: stop, dead-letter it, or leave it out.", default="FATAL"
    )
    dlq_suffix: str = setting(
        "Added to the collection of a dead letter.", name="dlq.suffix", default="_unreadable"
    )
    dlq_enrich: bool = setting(
        "Whether a dead letter holds the change's original bytes.", name="dlq.enrich", default=True
    )


class ChangeConfig(FailureConfig):
    """The base of a change source's settings."""

    aliases: ClassVar[Mapping[str, str]] = {"manager.parameter.": "", "parameter.": ""}
    refused: ClassVar[Mapping[str, str]] = {
        "manager": 'name the connector in "plugin", or give this key in a file for --config',
        "offset.state": "the connector's id names its position, unless a system's stream sets this",
    }
    offset_types: ClassVar[tuple[OffsetType, ...]] = ("unordered",)
    """How this source's tokens can be compared. The first is the default."""
    usual_poll_ms: ClassVar[int] = 0
    """More than 0 for a system that cannot be waited on."""

    ignore_resume: bool = setting(
        "Whether to start afresh whenever a person starts the pipeline.", default=False
    )
    resume_reset: Start | None = setting("Where the stream of a fresh start begins.", default=None)
    ignore_terminate: bool = setting(
        "Whether to go on after a drop, a rename or a truncate.", default=False
    )
    disable_reconnect: bool = setting("Whether an outage stops the pipeline.", default=False)
    retries_per_step: int = setting("Attempts to reconnect at each step.", default=1, minimum=1)
    backoff_steps: list[int] = setting(
        "Milliseconds to wait before an attempt, step by step. The last step is kept.",
        default=[10, 100, 200, 500, 1000, 1000, 10_000],
    )
    poll_ms: int | None = setting(
        "Milliseconds to pause after finding no change. By default, as the source needs.",
        default=None,
        minimum=0,
    )
    commit_ms: int = setting(
        "Milliseconds between reports of progress to the system, and between checkpoints.",
        default=1000,
        minimum=0,
    )
    own_offset_type: OffsetType | None = setting(
        "How tokens compare, so that repeats are dropped. By default, as the source's do.",
        name="offset.type",
        default=None,
    )
    as_pulse: bool = setting("Whether records with a key leave out `before`.", default=False)

    @property
    def takes_snapshot(self) -> bool:
        """Override this with the connector's own setting."""
        return False

    @property
    def offset_type(self) -> OffsetType:
        return self.own_offset_type or self.offset_types[0]

    @property
    def poll_seconds(self) -> float:
        return (self.usual_poll_ms if self.poll_ms is None else self.poll_ms) / 1000

    def reconnect_seconds(self, failures: int) -> float:
        """The wait after this many earlier failures in a row."""
        step = min(failures // self.retries_per_step, len(self.backoff_steps) - 1)
        return self.backoff_steps[step] / 1000

    def check(self) -> Problems:
        yield from super().check()
        if min(self.backoff_steps, default=-1) < 0:
            yield "backoffSteps", "must be one or more numbers, none of them negative"
        if self.offset_type not in self.offset_types:
            yield "offset.type", f"must be {' or '.join(self.offset_types)} for this source"
