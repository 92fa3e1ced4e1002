"""The tasks that run in Spark's Python workers.

Spark ends a worker without notice. A plugin's watchdog then kills it, as when a host dies.
"""

import contextlib
import os
import pickle
import socket
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from headrace_host.errors import InvalidPipeline, PipelineError
from headrace_host.spark import keeper, logs, tether
from headrace_host.spark.job import Job, Report
from headrace_host.spark.writer import Writer

REPORTS = "report binary"


def write(job_id: str, pickled: bytes, log_level: int, tables: Iterator[Any]) -> Iterator[Any]:
    """Writes one partition, and yields its report."""
    tables = filter(len, tables)
    if (first := next(tables, None)) is None:
        return
    logs.start_in_worker(log_level)
    kept = keeper.take(job_id)
    writer = kept or Writer(pickle.loads(pickled))
    job, state = writer.job, _state_folder(writer.job)
    report = Report(_place(state))
    try:
        with tether.to_the_task(), contextlib.ExitStack() as on_failure, _in_folder(job.folder):
            on_failure.callback(writer.close)
            if not kept:
                writer.open(state)
            writer.write(chain([first], tables), report.counts)
            keeper.keep(job_id, writer, state)
            on_failure.pop_all()
    except InvalidPipeline as error:
        report.error, report.is_fatal, report.is_invalid = str(error), True, True
    except PipelineError as error:
        if job.retries_tasks and not error.fatal:
            raise
        report.error, report.is_fatal = str(error), error.fatal
    yield _as_table(report)


def dismiss(job_id: str, pickled: bytes, tables: Iterator[Any]) -> Iterator[Any]:
    """Tears down the job's plugins wherever this runs, and yields where that was."""
    for _ in tables:  # Spark ends a worker that leaves input unread
        pass
    state = _state_folder(pickle.loads(pickled))
    keeper.dismiss(job_id, state)
    yield _as_table(Report(_place(state)))


def _state_folder(job: Job) -> Path:
    """SQLite cannot be shared with another machine, even where its folder is mounted."""
    return job.state if job.machine == socket.gethostname() else Path(".headrace").absolute()


def _place(state: Path) -> str:
    return f"{socket.gethostname()}:{state}"


def _in_folder(folder: Path) -> contextlib.AbstractContextManager[object]:
    """Relative paths mean what they do on the driver, and never a folder that Spark deletes.

    Where that cannot be made, they start at one in which nothing can be written.
    """
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return contextlib.chdir(folder if os.access(folder, os.X_OK) else "/proc")


def _as_table(report: Report) -> Any:
    import pyarrow

    return pyarrow.record_batch({"report": [msgspec.json.encode(report)]})
