"""Tells people how the pipelines are doing: live on a terminal, otherwise in the log."""

import contextlib
import logging
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from headrace_host.engine.tally import Status, Tally

if TYPE_CHECKING:
    from rich.table import Table

_LOG_SECONDS = 30
_RATE_SECONDS = 3
_COLOURS = {Status.RUNNING: "green", Status.FINISHED: "green", Status.STOPPED: "dim"}
_COLOURS |= {Status.FAILED: "red", Status.INVALID: "red"}


def showing(tallies: Mapping[str, Tally]) -> contextlib.AbstractContextManager[object]:
    if not sys.stderr.isatty():
        return _logging(tallies)
    from rich.console import Console  # slow to import, and only a terminal needs it
    from rich.live import Live

    console = Console(stderr=True, soft_wrap=True)
    return Live(get_renderable=_LiveTable(tallies), console=console, transient=True)


def summary(name: str, tally: Tally) -> str:
    restarts = f", {tally.restarts:,} restart{'s' * (tally.restarts > 1)}" if tally.restarts else ""
    filtered = f", {tally.filtered:,} filtered" if tally.filtered else ""
    return (
        f"{name}: {tally.status}, {tally.written:,} written, {tally.rejected:,} rejected"
        f"{filtered}{restarts}, in {tally.seconds:.1f} s"
    )


@contextlib.contextmanager
def _logging(tallies: Mapping[str, Tally]) -> Iterator[None]:
    done = threading.Event()

    def report() -> None:
        while not done.wait(_LOG_SECONDS):
            for name, tally in tallies.items():
                if not tally.ended:
                    message = f"{summary(name, tally)}; {tally.in_flight:,} in flight"
                    logging.getLogger("headrace").info("%s", message)

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        done.set()


class _LiveTable:
    def __init__(self, tallies: Mapping[str, Tally]) -> None:
        self._tallies = tallies
        self._history: deque[tuple[float, dict[str, int]]] = deque()

    def __call__(self) -> Table:
        from rich.table import Table

        now = time.monotonic()
        self._history.append((now, {name: t.written for name, t in self._tallies.items()}))
        while now - self._history[0][0] > _RATE_SECONDS:
            self._history.popleft()
        then, written_then = self._history[0]

        table = Table("pipeline", "status", box=None, pad_edge=False)
        for heading in ("records", "per second", "in flight", "rejected"):
            table.add_column(heading, justify="right")
        for name, tally in self._tallies.items():
            rate = (tally.written - written_then[name]) / (now - then) if now > then else 0
            figures = (tally.written, rate, tally.in_flight, tally.rejected)
            status = f"[{_COLOURS.get(tally.status, 'yellow')}]{tally.status}"
            table.add_row(name, status, *(f"{figure:,.0f}" for figure in figures))
        return table
