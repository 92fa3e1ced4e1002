"""File locks in the state folder. The kernel releases them, however their holder ends."""

import contextlib
import fcntl
import time
from collections.abc import Iterator
from pathlib import Path

from headrace_host.errors import PipelineError


@contextlib.contextmanager
def pipeline_lock(folder: Path, pipeline: str) -> Iterator[int]:
    """Claims a pipeline, once the plugins of an earlier host are gone.

    Yields a descriptor for our plugins to inherit, so that the next host waits for them in turn.
    """
    with (
        _lock(folder, f"{pipeline}.host", 1, "another host is running this pipeline"),
        _lock(folder, f"{pipeline}.plugins", 30, "a plugin of an earlier run is still alive") as fd,
    ):
        yield fd


def is_running(folder: Path, pipeline: str) -> bool:
    with contextlib.suppress(FileNotFoundError), (folder / f"locks/{pipeline}.host").open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def creation_lock(folder: Path) -> contextlib.AbstractContextManager[int]:
    """SQLite does not wait for others when it switches a new file to WAL, so we do."""
    return _lock(folder, "state", 30, "another host is holding the state")


@contextlib.contextmanager
def _lock(folder: Path, name: str, patience: float, complaint: str) -> Iterator[int]:
    path = folder / "locks" / name
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(exist_ok=True)
        file = path.open("ab")
    except OSError as error:
        raise PipelineError(
            f"cannot keep state in {folder}: {error.strerror}", fatal=True
        ) from None
    with file:
        deadline = time.monotonic() + patience
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise PipelineError(f"{complaint} ({path} is locked)", fatal=True) from None
                time.sleep(0.005)
        yield file.fileno()
