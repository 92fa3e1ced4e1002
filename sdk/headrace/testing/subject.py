"""Drivers for a plugin that is known only by its command and its settings."""

import secrets
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from headrace.client import PluginError, Role
from headrace.record import Fields
from headrace.testing import samples
from headrace.testing.destination_checks import records_of, write_all
from headrace.testing.drivers import (
    BlindDestinationDriver,
    BlindSourceDriver,
    DestinationDriver,
    Driver,
    Replay,
    SourceDriver,
)
from headrace.testing.harness import RunningDestination, RunningSource
from headrace.testing.suite import Check, checks_for
from headrace.values import as_fields

FOLDER, NAME = "{dir}", "{id}"
"""In a setting's value: an empty folder, and an unused name. Each check gets its own."""

_MORE_THAN_ANY_CHECK_WRITES = 100_000


@dataclass(frozen=True)
class Subject:
    """A plugin, and what its user says about it."""

    command: Sequence[str]
    settings: Mapping[Role, Mapping[str, str]]
    """For each side that is to be checked."""
    round_trip: bool
    """Whether the source reads what the destination wrote, so that each can drive the other."""
    replay: Replay
    follows: bool
    upserts: bool
    patience: float

    def checks(self) -> Iterator[tuple[Role, Check]]:
        for role in self.settings:
            for check in checks_for(self._driver_class(role)):
                yield role, check

    def run(self, role: Role, check: Check) -> None:
        with tempfile.TemporaryDirectory(prefix="headrace-test-") as folder:
            check.run(self._driver_class(role)(self, Path(folder), check.packed))

    def _driver_class(self, role: Role) -> type[_Driver]:
        bases: dict[Role, tuple[type[Driver], ...]]
        if self.round_trip:
            bases = {"source": (_FedSource,), "destination": (_ReadDestination,)}
        else:
            bases = {
                "source": (_Driver, BlindSourceDriver),
                "destination": (_Driver, BlindDestinationDriver),
            }
        # The suite chooses its checks by class attributes.
        traits = {"replay": self.replay, "follows": self.follows, "upserts": self.upserts}
        return type("SubjectDriver", bases[role], traits)


def filled(settings: Mapping[str, str], folder: Path, name: str) -> dict[str, str]:
    return {
        key: value.replace(NAME, name).replace(FOLDER, str(folder))
        for key, value in settings.items()
    }


class _Driver(Driver):
    values = samples.JSON_VALUES

    def __init__(self, subject: Subject, folder: Path, packed: bool) -> None:
        name = f"headrace_{secrets.token_hex(6)}"
        self.sides = {role: filled(given, folder, name) for role, given in subject.settings.items()}
        self.command, self.settings = subject.command, self.sides[self.role]
        self.packed, self.patience = packed, subject.patience


class _FedSource(_Driver, SourceDriver):
    def put(self, rows: list[Fields]) -> list[Fields]:
        settings = self.sides["destination"]
        try:
            with RunningDestination(self.command, settings, self.packed, self.patience) as feeder:
                write_all(feeder.start(), records_of(rows))
        except (AssertionError, PluginError) as error:
            raise AssertionError(f"the destination, which feeds it, failed: {error}") from None
        return rows


class _ReadDestination(_Driver, DestinationDriver):
    def rows(self) -> list[Fields]:
        settings = self.sides["source"]
        try:
            with RunningSource(self.command, settings, self.packed, self.patience) as reader:
                records = reader.start().read_until_quiet(_MORE_THAN_ANY_CHECK_WRITES)
        except (AssertionError, PluginError) as error:
            raise AssertionError(f"the source, which reads it back, failed: {error}") from None
        rows = [as_fields(record.after) or {} for record in records]
        assert all("id" in row for row in rows), "the source does not give back the rows written"
        return rows
