"""One check's dealings with a driver."""

import contextlib
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from headrace.client import Plugin, Role
from headrace.record import Fields, Record
from headrace.testing.drivers import Driver
from headrace.testing.harness import Running, RunningDestination, RunningSource
from headrace.values import to_text

_STOP_SECONDS = 10


@dataclass
class Trial[DriverT: Driver]:
    """Every process that it starts is ended when the check is over."""

    driver: DriverT
    packed: bool
    cleanup: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

    @property
    def role(self) -> Role:
        return self.driver.role

    def plugin(self) -> Plugin:
        return self.cleanup.enter_context(Plugin(self.driver.command, self.role))

    def source(self, position: bytes | None = None) -> RunningSource:
        return self._running(RunningSource).start(position)

    def destination(self) -> RunningDestination:
        return self._running(RunningDestination).start()

    def _running[RunningT: Running](self, kind: type[RunningT]) -> RunningT:
        driver = self.driver
        running = kind(driver.command, driver.settings, self.packed, driver.patience)
        self.cleanup.push(running)
        return running


def expect_rows(found: Iterable[Fields | None], wanted: Iterable[Fields], complaint: str) -> None:
    """Compares values by their exact text, which is all that both wire forms promise."""
    have, want = [_spelled(row) for row in found], [_spelled(row) for row in wanted]
    for index, (a, b) in enumerate(zip(have, want, strict=False)):
        assert a == b, f"{complaint}: row {index} is {a!s:.300} and should be {b!s:.300}"
    assert len(have) == len(want), f"{complaint}: there are {len(have)} rows, not {len(want)}"


def expect_unique_positions(records: Sequence[Record]) -> None:
    positions = {record.position for record in records}
    assert all(positions), "a record has an empty position"
    assert len(positions) == len(records), "two records have the same position"


def _spelled(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _spelled(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_spelled, value))
    return None if value is None else to_text(value)


@contextlib.contextmanager
def promptly(what: str) -> Iterator[None]:
    started = time.monotonic()
    yield
    assert time.monotonic() - started < _STOP_SECONDS, f"{what} took over {_STOP_SECONDS} s"
