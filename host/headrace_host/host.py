"""Runs pipelines side by side until they end, go idle, or a signal stops them."""

import contextlib
import logging
import queue
import signal
import threading
import time
from collections.abc import Iterator, Sequence

from headrace_host.engine.supervisor import Supervisor
from headrace_host.engine.tally import Status

log = logging.getLogger("headrace")

_POLL_SECONDS = 0.05
_STARTING_SECONDS = 1


def run_all(supervisors: Sequence[Supervisor], until_idle: float | None) -> None:
    """On the main thread, the first signal drains the pipelines, and the second ends them."""
    events: queue.SimpleQueue[Supervisor | None] = queue.SimpleQueue()

    def run(supervisor: Supervisor) -> None:
        try:
            supervisor.run()
        finally:
            events.put(supervisor)

    live = set(supervisors)
    stopping: float | None = None
    with _signals_as_none(events):
        for supervisor in supervisors:
            threading.Thread(target=run, args=[supervisor], daemon=True).start()
        while live:
            try:
                if finished := events.get(timeout=_POLL_SECONDS):
                    live.discard(finished)
                    continue
                if stopping:
                    for supervisor in live:
                        supervisor.abort("was interrupted while draining")
                    continue
                log.info("stopping once the records in flight are written; interrupt again to quit")
            except queue.Empty:
                if stopping and time.monotonic() > stopping + _STARTING_SECONDS:
                    live -= _abandon_starters(live)
                if stopping or until_idle is None or not _idle_for(until_idle, live):
                    continue
                log.info("stopping after %g s with no records", until_idle)
            stopping = time.monotonic()
            for supervisor in live:
                supervisor.stop()


def _abandon_starters(supervisors: set[Supervisor]) -> set[Supervisor]:
    """They wait for a lock or a handshake, and have read nothing. Their plugins die with us."""
    starters = {
        supervisor for supervisor in supervisors if supervisor.tally.status is Status.STARTING
    }
    for supervisor in starters:
        supervisor.tally.status = Status.STOPPED
    return starters


def _idle_for(seconds: float, supervisors: set[Supervisor]) -> bool:
    times = [supervisor.tally.idle_since for supervisor in supervisors]
    return all(since is not None and time.monotonic() - since >= seconds for since in times)


@contextlib.contextmanager
def _signals_as_none(events: queue.SimpleQueue[Supervisor | None]) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    previous = [signal.signal(number, lambda *_: events.put(None)) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)
