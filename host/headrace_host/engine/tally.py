"""A pipeline's running figures, for people and for --until-idle."""

import time
from dataclasses import dataclass, field
from enum import StrEnum

from headrace_host.engine.gauges import Gauges


class Status(StrEnum):
    STARTING = "starting"
    RUNNING = "running"
    RESTARTING = "restarting"
    STOPPING = "stopping"
    STOPPED = "stopped"
    FINISHED = "finished"
    FAILED = "failed"
    INVALID = "invalid"


@dataclass
class Tally:
    status: Status = Status.STARTING
    written: int = 0
    rejected: int = 0
    filtered: int = 0
    in_flight: int = 0
    restarts: int = 0
    is_interrupted: bool = False
    """Whether a source has lost its system."""
    error: str | None = None
    """Why the pipeline has ended, if it failed."""
    gauges: Gauges | None = None
    """Only if someone looks at them."""
    idle_since: float | None = None
    """None while a record is in flight, or a source is not ready to deliver."""
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None

    @property
    def settled(self) -> int:
        return self.written + self.rejected + self.filtered

    @property
    def seconds(self) -> float:
        return (self.ended or time.monotonic()) - self.started
