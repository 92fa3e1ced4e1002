"""Keeps a worker's plugins between tasks, until they have been idle or are dismissed.

No task can be sent to a given worker, which may also be busy with another job. So each holds a lock
on a file, its lease: any worker beside it can remove the file, and wait for the lock.
"""

import contextlib
import fcntl
import os
import threading
import time
from pathlib import Path

from headrace_host.spark.writer import Writer

KEEP_SECONDS = 30
"""Plugins must be torn down before Spark ends an idle worker, at 60."""
_LOOK_SECONDS = 0.2


class _Lease:
    def __init__(self, path: Path, writer: Writer) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path, self.writer, self.is_over = path, writer, threading.Event()
        self._file = path.open("wb")
        fcntl.flock(self._file, fcntl.LOCK_EX)

    def end(self) -> None:
        self.is_over.set()
        self.path.unlink(missing_ok=True)
        self._file.close()


# By job. A task and a watcher may both come for a lease, and `pop` gives it to one.
_leases: dict[str, _Lease] = {}


def keep(job_id: str, writer: Writer, folder: Path) -> None:
    name = f"{job_id}.{os.getpid()}.{time.monotonic_ns()}"  # the one before may still be closing
    lease = _leases[job_id] = _Lease(folder / "leases" / name, writer)
    threading.Thread(target=_watch, args=[job_id, lease], daemon=True).start()


def take(job_id: str) -> Writer | None:
    if not (lease := _leases.pop(job_id, None)):
        return None
    lease.end()
    return lease.writer


def dismiss(job_id: str, folder: Path) -> None:
    """Returns once every worker that uses the folder has torn the job's plugins down, or died."""
    with contextlib.ExitStack() as stack:
        files = []
        for path in folder.glob(f"leases/{job_id}.*"):
            with contextlib.suppress(FileNotFoundError):
                files.append(stack.enter_context(path.open("r+b")))
                path.unlink()
        for file in files:
            fcntl.flock(file, fcntl.LOCK_EX)


def _watch(job_id: str, lease: _Lease) -> None:
    deadline = time.monotonic() + KEEP_SECONDS
    while lease.path.exists() and time.monotonic() < deadline:
        lease.is_over.wait(_LOOK_SECONDS)
    if not lease.is_over.is_set() and (current := _leases.pop(job_id, None)):
        try:
            current.writer.close()
        finally:
            current.end()
