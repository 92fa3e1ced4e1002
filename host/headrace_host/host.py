"""Runs pipelines side by side until they end, go idle, or a signal stops them."""

import contextlib
import logging
import queue
import signal
import threading
import time
from collections.abc import Iterator, Sequence

from headrace_host.engine.supervisor import Supervisor

log = logging.getLogger("headrace")

_POLL_SECONDS = 0.05


def run_all(supervisors: Sequence[Supervisor], until_idle: float | None) -> None:
    """Call on the main thread. The first signal drains the pipelines, and the second ends them."""
    events: queue.SimpleQueue[Supervisor | None] = queue.SimpleQueue()

    def run(supervisor: Supervisor) -> None:
        try:
            supervisor.run()
        finally:
            events.put(supervisor)

    live = set(supervisors)
    stopping = False
    with _signals_as_none(events):
        for supervisor in supervisors:
            threading.Thread(target=run, args=[supervisor], daemon=True).start()
        while live:
            try:
                if finished := events.get(timeout=_POLL_SECONDS):
                    live.remove(finished)
                    continue
                if stopping:
                    for supervisor in live:
                        supervisor.abort("was interrupted while draining")
                    continue
                log.info("stopping once the records in flight are written; interrupt again to quit")
            except queue.Empty:
                if stopping or until_idle is None or not _idle_for(until_idle, live):
                    continue
                log.info("stopping after %g s with no records", until_idle)
            stopping = True
            for supervisor in live:
                supervisor.stop()


def _idle_for(seconds: float, supervisors: set[Supervisor]) -> bool:
    times = [supervisor.tally.idle_since for supervisor in supervisors]
    return all(since is not None and time.monotonic() - since >= seconds for since in times)


@contextlib.contextmanager
def _signals_as_none(events: "queue.SimpleQueue[Supervisor | None]") -> Iterator[None]:
    numbers = (signal.SIGINT, signal.SIGTERM)
    previous = [signal.signal(number, lambda *_: events.put(None)) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)
