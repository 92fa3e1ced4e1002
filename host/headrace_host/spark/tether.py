"""Ends a worker whose task Spark has given up.

Spark only closes its connection to such a worker. One that is waiting out an outage would not
notice, and would later write old records over those of the task that has taken its place.
"""

import contextlib
import inspect
import logging
import os
import select
import threading
from collections.abc import Iterator

log = logging.getLogger("headrace")

_POLL_MILLISECONDS = 200


@contextlib.contextmanager
def to_the_task() -> Iterator[None]:
    done = threading.Event()
    if (connection := _connection()) is None:
        log.warning("this Spark hides its connection, so a cancelled task may go on writing")
    else:
        threading.Thread(target=_watch, args=[connection, done], daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _connection() -> int | None:
    """Spark has no API for it, but its worker's `main` is among our callers."""
    frame = inspect.currentframe()
    while frame:
        if frame.f_code.co_filename.endswith("pyspark/worker.py") and "outfile" in frame.f_locals:
            return int(frame.f_locals["outfile"].fileno())
        frame = frame.f_back
    return None


def _watch(connection: int, done: threading.Event) -> None:
    poller = select.poll()
    poller.register(connection, getattr(select, "POLLRDHUP", select.POLLHUP))
    while not done.is_set():
        if poller.poll(_POLL_MILLISECONDS) and not done.is_set():
            os._exit(1)  # the plugins' watchdogs do the rest
