"""What a pipeline is made of, however it was described."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from headrace.client import Plugin, Role
from headrace_host.errors import InvalidPipeline
from headrace_host.pipelines.configuration import Rank
from headrace_host.processors import Step

DEAD_LETTER_ID = "dead-letter-queue"
LOOP = "loop"
"""The id, and the plugin's name, of the destination that is a user's loop."""
ID = re.compile(r"[A-Za-z0-9_:.-]{1,128}")
ID_RULE = 'must be at most 128 letters, digits and marks from "-_:."'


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
    system: str = ""
    """If it has one, `plugin` and `settings` are complete only once it has been resolved."""
    stream: str = ""
    rank: Rank = Rank.PIPELINE_FILE
    stand_in: Callable[[], Plugin] | None = None
    """Makes what takes the place of a plugin's process."""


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

    def check_ids(self) -> None:
        taken = {DEAD_LETTER_ID}
        for connector in (*self.sources, *self.destinations):
            if connector.id in taken:
                raise InvalidPipeline(
                    f'{connector.origin}: the connector id "{connector.id}" is taken'
                )
            taken.add(connector.id)
