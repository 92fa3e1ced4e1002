"""What a pipeline is made of, however it was described."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from headrace.client import Role
from headrace_host.processors import Step


@dataclass(frozen=True, eq=False)
class ConnectorSpec:
    id: str
    role: Role
    plugin: str
    settings: Mapping[str, str] = field(repr=False)
    origin: str
    """Where it was described, such as `pipeline.yml:12`."""
    setting_origins: Mapping[str, str]
    processors: Sequence[Step] = ()


@dataclass(frozen=True)
class Window:
    """At most `threshold` of the last `size` records may be dead-lettered. Size 0 is no limit."""

    size: int = 1
    threshold: int = 0


@dataclass(frozen=True)
class DeadLetterSpec:
    connector: ConnectorSpec
    window: Window | None


@dataclass(frozen=True)
class PipelineSpec:
    id: str
    stopped: bool
    sources: list[ConnectorSpec]
    destinations: list[ConnectorSpec]
    dead_letters: DeadLetterSpec | None
    origin: str
    processors: Sequence[Step] = ()

    @property
    def connectors(self) -> list[ConnectorSpec]:
        extra = [self.dead_letters.connector] if self.dead_letters else []
        return [*self.sources, *self.destinations, *extra]
