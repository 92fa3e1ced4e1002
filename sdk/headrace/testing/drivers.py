"""What the suite needs to know about a connector and its system."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any, ClassVar

from headrace.client import Role
from headrace.record import Fields, Record
from headrace.testing import samples
from headrace.testing.harness import PATIENCE_SECONDS
from headrace.values import as_fields


class Replay(Enum):
    """What a source does about records that were read and not acked."""

    SEEKS = auto()
    """It resumes exactly after any position that it is given."""
    REDELIVERS = auto()
    """Its system sends them again, and maybe some acked ones too."""
    NEVER = auto()
    """They are gone, as in publish and subscribe."""


class Driver(ABC):
    """Each check gets a new driver, whose system starts out empty.

    The suite deals in rows that have a unique integer `id` and a `value`.
    """

    role: ClassVar[Role]
    command: Sequence[str]
    """Starts the plugin."""
    settings: Mapping[str, str]
    values: Sequence[Any] = samples.VALUES
    """The awkward values that the system can hold."""
    names: Sequence[str] = samples.NAMES
    """The awkward field names that the system can hold."""
    patience: float = PATIENCE_SECONDS
    """How many seconds anything that should happen may take."""


class SourceDriver(Driver):
    role: ClassVar[Role] = "source"
    replay: ClassVar[Replay]
    follows: ClassVar[bool] = True
    """Whether rows that are put while the source runs are delivered."""
    has_bad_input: ClassVar[bool] = False
    """Whether `put_bad` is implemented."""

    @abstractmethod
    def put(self, rows: list[Fields]) -> list[Fields]:
        """Adds rows to the system. Returns them as the source should deliver them."""

    def put_bad(self) -> bytes:
        """Adds something that the source cannot read. Returns its bytes."""
        raise NotImplementedError

    def row_of(self, record: Record) -> Fields | None:
        return as_fields(record.after)


class BlindSourceDriver(Driver):
    """For a source whose system the suite cannot fill, and which holds some records already."""

    role: ClassVar[Role] = "source"
    replay: ClassVar[Replay]


class BlindDestinationDriver(Driver):
    """For a destination whose system the suite cannot look into."""

    role: ClassVar[Role] = "destination"


class DestinationDriver(Driver):
    role: ClassVar[Role] = "destination"
    upserts: ClassVar[bool]
    """Whether it keeps one row for each key. Otherwise it appends."""
    has_bad_input: ClassVar[bool] = False
    """Whether `spoil` is implemented."""
    bulk: int = 3000
    """How many rows keep it busy. Fewer will do for a system that takes them one by one."""

    @abstractmethod
    def rows(self) -> list[Fields]:
        """What the system holds; in the order written, if it appends."""

    def spoil(self, record: Record) -> str:
        """Changes the record into one that must be rejected. Returns a word of the reason."""
        raise NotImplementedError

    def stored_form(self, value: Any) -> Any:
        """A value as `rows` gives it back. It is compared by its exact text."""
        return value
