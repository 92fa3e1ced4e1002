"""Writes files into folders, and begins a new one when the last is full or old."""

import contextlib
import fcntl
import functools
import itertools
import posixpath
import secrets
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from headrace import Batch, ConfigError, Destination, Fatal, Reject, Retry
from headrace.columns import group_indexes, select
from headrace.folder import Note
from headrace.functions import describe_failure, load_function
from headrace_file import stores
from headrace_file.config import FileDestinationConfig
from headrace_file.errors import translating_errors
from headrace_file.writing.encoder import Encoder
from headrace_file.writing.formats import encoder_for
from headrace_file.writing.stage import Plan, Stage, Staging

_MAX_BYTES = 2**27
_MAX_AGE = timedelta(minutes=5)
_MOST_FOLDERS = 100
_SWEEP_SECONDS = 60


@dataclass
class _Lane:
    """The files of one folder."""

    encoder: Encoder
    stage: Stage | None = None
    rows: int = 0
    due: float = 0


class RollingDestination(Destination[FileDestinationConfig]):
    _last_stamp = datetime.min.replace(tzinfo=UTC)

    def configure(self, config: FileDestinationConfig) -> None:
        self._encoder = encoder_for(config)
        self._pattern = config.date_pattern
        self._max_rows = max(0, config.max_rows or 0)
        self._max_seconds = (config.max_age or _MAX_AGE).total_seconds()
        try:
            self._writer = load_function(config.own_writer, 2) if config.own_writer else None
        except ValueError as error:
            raise ConfigError({"path.writer": str(error)}) from None

    def open(self) -> None:
        self._closing = contextlib.ExitStack()
        self._lanes: dict[str, _Lane] = {}
        with self._abandoning_on_error():
            writer = self._closing.enter_context(_writer_name(self.context.state_dir))
            store = self._closing.enter_context(contextlib.closing(stores.connect(self.config)))
            if store.version(root := self.config.address.path):
                shown = self.config.address.show(root)
                raise Fatal(f"{shown} is a file, and rolling files need a folder")
            self._staging = Staging(store, root, writer, self.context.state_dir)
            self._sweep(own=True)

    def write(self, records: Batch) -> None:
        items = self._encoder.prepare(records)
        folders = self._folders(records)
        with self._abandoning_on_error():
            self._roll_those_due()
        done = 0
        try:
            for folder, indexes in folders.items():
                with self._abandoning_on_error():
                    for count in self._add(folder, select(items, indexes)):
                        done += count
        except Retry as outage:
            outage.written = done if len(folders) == 1 else 0
            raise

    def tick(self) -> None:
        with self._abandoning_on_error():
            self._roll_those_due()
            if time.monotonic() > self._next_sweep:
                self._sweep(own=False)

    def teardown(self) -> None:
        with self._closing, self._abandoning_on_error():
            for lane in self._lanes.values():
                self._roll(lane)

    def _folders(self, records: Batch) -> dict[str, Sequence[int]]:
        now = datetime.now(UTC)
        if not self._writer:
            return {self._pattern.format(now): range(len(records))}
        folders, reasons = [], {}
        checked = functools.cache(self.config.checked_folder)
        for index, record in enumerate(records):
            try:
                if not isinstance(folder := self._writer(record, now), str):
                    raise ValueError(f"gives {type(folder).__name__} in place of text")
                folders.append(checked(folder))
            except Retry, Fatal:
                raise
            except (Exception, SystemExit) as error:
                reasons[index] = reason = f'"path.writer": {describe_failure(error)}'
                if isinstance(error, OSError | SystemExit | MemoryError | ImportError | NameError):
                    raise (Retry if isinstance(error, OSError) else Fatal)(reason) from None
        if reasons:
            raise Reject(reasons)
        return {**group_indexes(folders)}

    def _add(self, folder: str, items: Sequence[Any]) -> Iterator[int]:
        """Yields how many more are durable."""
        lane = self._lane(folder)
        while items:
            room = self._max_rows - lane.rows if self._max_rows else len(items)
            part, items = (items, ()) if room >= len(items) else (items[:room], items[room:])
            layout = lane.encoder.layout
            chunk = lane.encoder.encode(part)
            if lane.encoder.layout != layout:
                self._roll(lane)
            if not lane.stage:
                lane.stage = self._begin(folder, lane.encoder)
                lane.due = time.monotonic() + self._max_seconds
                chunk = lane.encoder.head() + chunk
            lane.stage.add(chunk)
            lane.rows += len(part)
            yield len(part)
            is_large = lane.stage.size >= (self.config.max_bytes or _MAX_BYTES)
            if is_large or lane.rows == self._max_rows:
                self._roll(lane)

    def _lane(self, folder: str) -> _Lane:
        """They are kept in the order of their last use."""
        if not (lane := self._lanes.pop(folder, None)):
            lane = _Lane(encoder_for(self.config))
            if len(self._lanes) >= _MOST_FOLDERS:
                self._roll(self._lanes[oldest := next(iter(self._lanes))])
                del self._lanes[oldest]
        self._lanes[folder] = lane
        return lane

    def _begin(self, folder: str, encoder: Encoder) -> Stage:
        """One writer's names sort in the order of their records."""
        self._last_stamp = max(datetime.now(UTC), self._last_stamp + timedelta(microseconds=1))
        name = f"{self._last_stamp:%Y%m%dT%H%M%S%f}-{secrets.token_hex(6)}{encoder.suffix}"
        plan = Plan(posixpath.join(folder, name), encoder.is_merged, self.config.compression)
        return Stage(self._staging, plan, self._max_seconds, max(0, self.config.buffer_size or 0))

    def _roll(self, lane: _Lane) -> None:
        if lane.stage:
            lane.stage.roll()
            lane.stage, lane.rows = None, 0

    def _roll_those_due(self) -> None:
        current = None if self._writer else self._pattern.format(datetime.now(UTC))
        for folder, lane in self._lanes.items():
            if time.monotonic() >= lane.due or current not in (None, folder):
                self._roll(lane)

    def _sweep(self, own: bool) -> None:
        self._next_sweep = time.monotonic() + _SWEEP_SECONDS
        self._staging.recover(own)

    @contextlib.contextmanager
    def _abandoning_on_error(self) -> Iterator[None]:
        """How much of a failed call took effect is unknown, so the next `open` looks."""
        try:
            with translating_errors(self.context.state_dir):
                try:
                    yield
                except FileNotFoundError as error:
                    raise Retry(f"a staged file is gone: {str(error).splitlines()[0]}") from None
        except Exception:
            for lane in self._lanes.values():
                if lane.stage:
                    lane.stage.abandon()
            self._lanes = {}
            raise


@contextlib.contextmanager
def _writer_name(folder: Path) -> Iterator[str]:
    """The same after a restart, and not that of any other process, even with the same folder."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for slot in itertools.count():
        with (folder / f"writer-{slot}.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            note = Note(folder, f"writer-{slot}")
            if not note.load():
                note.save({"version": 1, "name": secrets.token_hex(8)})
            yield note.load()["name"]
            return
