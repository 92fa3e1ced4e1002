"""What the driver sends to the executors, and what they answer."""

import socket
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import msgspec

from headrace import Batch, SourceConfig
from headrace_host.pipelines import PipelineSpec


class Reader(Protocol):
    """Stands in for a source plugin."""

    @property
    def config(self) -> SourceConfig: ...

    def read(self, tables: Iterator[Any]) -> Iterator[Batch]:
        """The records for one task's Arrow batches, in order. May raise Fatal."""


@dataclass(frozen=True)
class Job:
    pipeline: PipelineSpec
    """It has one source, whose place the reader takes."""
    reader: Reader
    plugins: Path | None
    state: Path
    functions: dict[str, bytes] = field(default_factory=dict, repr=False)
    """The files that processors name, for executors that lack them."""
    is_recovery: bool = False
    retries_tasks: bool = False
    """Whether a plugin's crash is left to Spark, for want of a supervisor."""
    folder: Path = field(default_factory=Path.cwd)
    machine: str = field(default_factory=socket.gethostname)


class Counts(msgspec.Struct):
    written: int = 0
    rejected: int = 0
    filtered: int = 0

    def __add__(self, other: Counts) -> Counts:
        return Counts(
            self.written + other.written,
            self.rejected + other.rejected,
            self.filtered + other.filtered,
        )


class Report(msgspec.Struct):
    """One task's result. A failure is a value here, since Spark would repeat a task that raised."""

    place: str
    """The machine and the state folder, which an executor's workers share."""
    counts: Counts = msgspec.field(default_factory=Counts)
    error: str | None = None
    is_fatal: bool = False
    is_invalid: bool = False
