"""The tasks that run in Spark's Python workers, and the plugins that they keep between tasks.

Spark ends a worker without notice. A plugin's watchdog then kills it, as when a host dies.
"""

import contextlib
import os
import pickle
import socket
import threading
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from headrace_host.errors import InvalidPipeline, PipelineError
from headrace_host.spark import logs, tether
from headrace_host.spark.job import Job, Report
from headrace_host.spark.writer import Writer

REPORTS = "report binary"
KEEP_SECONDS = 30
"""How long unused plugins stay. They must be torn down before Spark ends an idle worker, at 60."""

_kept: dict[str, tuple[Writer, threading.Timer]] = {}


def write(job_id: str, pickled: bytes, log_level: int, tables: Iterator[Any]) -> Iterator[Any]:
    """Writes one partition, and yields its report."""
    tables = filter(len, tables)
    if (first := next(tables, None)) is None:
        return
    logs.start_in_worker(log_level)
    writer = _take(job_id)
    job: Job = writer.job if writer else pickle.loads(pickled)
    report = Report(_name())
    # SQLite cannot be shared with another machine, even where its folder is mounted.
    state = job.state if job.machine == socket.gethostname() else Path(".headrace").absolute()
    try:
        with tether.to_the_task(), contextlib.ExitStack() as on_failure, _in_folder(job.folder):
            is_new, writer = not writer, writer or Writer(job)
            on_failure.callback(writer.close)
            if is_new:
                writer.open(state)
            writer.write(chain([first], tables), report.counts)
            on_failure.pop_all()
        _keep(job_id, writer)
    except InvalidPipeline as error:
        report.error, report.is_fatal, report.is_invalid = str(error), True, True
    except PipelineError as error:
        if job.retries_tasks and not error.fatal:
            raise
        report.error, report.is_fatal = str(error), error.fatal
    yield _as_table(report)


def dismiss(job_id: str, tables: Iterator[Any]) -> Iterator[Any]:
    """Tears down the job's plugins in whichever worker runs this, and yields that worker's name."""
    for _ in tables:  # Spark ends a worker that leaves input unread
        pass
    _close(job_id)
    yield _as_table(Report(_name()))


def _keep(job_id: str, writer: Writer) -> None:
    timer = threading.Timer(KEEP_SECONDS, _close, [job_id])
    timer.daemon = True
    _kept[job_id] = writer, timer
    timer.start()


def _take(job_id: str) -> Writer | None:
    """A task and a timer may both come for a writer, and `pop` gives it to one."""
    if kept := _kept.pop(job_id, None):
        kept[1].cancel()
    return kept[0] if kept else None


def _close(job_id: str) -> None:
    if writer := _take(job_id):
        writer.close()


def _in_folder(folder: Path) -> contextlib.AbstractContextManager[object]:
    """Relative paths mean what they do on the driver, where the machine has that folder."""
    return contextlib.chdir(folder) if os.access(folder, os.X_OK) else contextlib.nullcontext()


def _name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def _as_table(report: Report) -> Any:
    import pyarrow

    return pyarrow.record_batch({"report": [msgspec.json.encode(report)]})
