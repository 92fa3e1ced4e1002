"""How each pipeline's last run is going or went, kept in the state folder for `headrace status`."""

import contextlib
import logging
import re
import threading
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from headrace import Fatal
from headrace.folder import replace_file
from headrace_host.engine.tally import Status, Tally
from headrace_host.pipelines import PipelineSpec

_SAVE_SECONDS = 1
_MOST_ERRORS = 5
_LONGEST_ERROR = 2000
_SHORTEST_SECRET = 4
_PASSWORD_IN_URL = re.compile(r"://[^/:@]*:([^/]+)@")


class Error(msgspec.Struct):
    time: datetime
    message: str


class Report(msgspec.Struct):
    status: Status = Status.STARTING
    written: int = 0
    rejected: int = 0
    restarts: int = 0
    errors: list[Error] = []
    """The last warnings and errors, those of earlier runs too."""


def load(folder: Path, pipeline: str) -> Report | None:
    """Nothing depends on a report, so one that cannot be read counts as none."""
    try:
        return msgspec.json.decode(_path(folder, pipeline).read_bytes(), type=Report)
    except OSError, ValueError:
        return None


def pipelines(folder: Path) -> list[str]:
    return [path.name.removesuffix(".1.json") for path in folder.glob("reports/*.1.json")]


def delete(folder: Path, pipeline: str) -> None:
    _path(folder, pipeline).unlink(missing_ok=True)


@contextlib.contextmanager
def reporting(
    folder: Path, pipeline: PipelineSpec, tally: Tally, secrets: Sequence[str] = ()
) -> Iterator[None]:
    """`secrets` are masked. The caller may add to them later."""
    # Not the dead-letter queue's log, which can be the records themselves.
    own = (f"{pipeline.id}:{c.id}" for c in (*pipeline.sources, *pipeline.destinations))
    loggers = [logging.getLogger(f"headrace.{name}") for name in (pipeline.id, *own)]
    saved, done = load(folder, pipeline.id), threading.Event()
    recent = _Recent(saved.errors if saved else [], secrets)

    def save() -> None:
        nonlocal saved
        report = Report(tally.status, tally.written, tally.rejected, tally.restarts, recent.errors)
        if report != saved:
            with contextlib.suppress(Fatal):  # a full disk is reported where it matters
                replace_file(_path(folder, pipeline.id), msgspec.json.encode(saved := report))

    def keep_saving() -> None:
        while not done.wait(_SAVE_SECONDS):
            save()

    for logger in loggers:
        logger.addFilter(recent)
    save()
    (thread := threading.Thread(target=keep_saving, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        save()
        for logger in loggers:
            logger.removeFilter(recent)


class _Recent:
    """A filter and not a handler, since a handler would silence Python's default logging."""

    def __init__(self, errors: list[Error], secrets: Sequence[str]) -> None:
        self.errors, self._secrets = errors, secrets

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            subject = record.name.removeprefix("headrace.")
            text = f"{subject}: {self._masked(record.getMessage())}"[:_LONGEST_ERROR]
            text = text.encode(errors="backslashreplace").decode()
            time = datetime.fromtimestamp(record.created, UTC)
            self.errors = [*self.errors, Error(time, text)][-_MOST_ERRORS:]
        return True

    def _masked(self, text: str) -> str:
        parts = {p for one in self._secrets for p in (one.strip(), *_PASSWORD_IN_URL.findall(one))}
        for secret in sorted(parts, key=len, reverse=True):
            text = text.replace(secret, "***") if len(secret) >= _SHORTEST_SECRET else text
        return text


def _path(folder: Path, pipeline: str) -> Path:
    return folder / "reports" / f"{pipeline}.1.json"
