"""The time cursor: asks again for a window before the newest item, and drops what it has seen."""

import contextlib
import logging
import math
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from headrace.folder import Note
from headrace_http.source.config import TimeCursor
from headrace_http.source.items import fingerprints
from headrace_http.source.paths import JsonPath

log = logging.getLogger("headrace")

_MOST_SEEN = 500_000
_FIRST_PRUNING = 20_000
_YEAR_9999 = 253_370_764_800


class Clock:
    """Reads and spells times, which are Unix seconds here."""

    def __init__(self, config: TimeCursor) -> None:
        self._config, self._path = config, JsonPath(config.path)
        self.overlap = config.overlap.total_seconds()
        self.fault = f'an item has no time in the format {config.format} at "{config.path}"'

    def query(self, newest: float | None) -> dict[str, str]:
        if newest is None:
            return {}
        since = max(0, math.floor(newest - self.overlap))
        if self._config.format == "iso":
            return {self._config.param: f"{datetime.fromtimestamp(since, UTC):%Y-%m-%dT%H:%M:%SZ}"}
        return {self._config.param: str(since * 1000 if self._config.format == "millis" else since)}

    def times(self, items: Sequence[Any]) -> list[float]:
        """Infinity for an item that has none."""
        return list(map(self._time, self._path.find_each(items)))

    def _time(self, value: Any) -> float:
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            if self._config.format == "iso":
                moment = datetime.fromisoformat(value)
                return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
            seconds = float(value) / (1000 if self._config.format == "millis" else 1)
            if abs(seconds) < _YEAR_9999 and not isinstance(value, bool):
                return seconds
        return math.inf


class Seen:
    """The items of this round and the last, each with its time and the serial that delivered it.

    To forget one can only repeat it. So the file holds none that is not yet durable downstream.
    """

    def __init__(self, folder: Path, run: str, serial: int) -> None:
        self._note, self.run = Note(folder, "seen"), run
        self._earlier: dict[str, Sequence[float]] = {}
        self._current: dict[str, Sequence[float]] = {}
        self._saved, self._prune_at, self._has_warned = serial, _FIRST_PRUNING, False
        match self._note.load():
            case {"version": 1, "run": own, "items": dict() as items} if own == run:
                self._earlier = {mark: entry for mark, entry in items.items() if entry[1] <= serial}
                self._current = dict(self._earlier)

    def sift(self, items: Sequence[Any], times: Sequence[float], serial: int) -> list[int]:
        """Returns the indexes of the new items, which `serial` is to deliver."""
        marks = fingerprints(items)
        known = [self._current.get(mark) or self._earlier.get(mark) for mark in marks]
        for mark, entry, moment in zip(marks, known, times, strict=True):
            self._current[mark] = entry or (min(moment, _YEAR_9999), serial)
        return [index for index, entry in enumerate(known) if not entry]

    def prune(self, oldest: float) -> None:
        """Now and then forgets what no later round asks for."""
        if len(self._current) < self._prune_at:
            return
        kept = [item for item in self._current.items() if item[1][0] >= oldest]
        if len(kept) > _MOST_SEEN and not self._has_warned:
            self._has_warned = True
            log.warning('over %d items are within "time.overlap", so some will repeat', _MOST_SEEN)
        self._current = dict(kept[-_MOST_SEEN:])
        self._prune_at = _FIRST_PRUNING + len(self._current) * 3 // 2

    def end_round(self, oldest: float) -> None:
        """An item that was not listed again has changed or gone. If it comes back, it is news."""
        self._earlier = {m: entry for m, entry in self._current.items() if entry[0] >= oldest}
        self._current, self._prune_at = {}, _FIRST_PRUNING

    def save(self, serial: int) -> None:
        """Called from another thread, for which each copy is one step."""
        if serial > self._saved:
            entries = self._current.copy() | self._earlier.copy()
            items = {mark: entry for mark, entry in entries.items() if entry[1] <= serial}
            self._note.save({"version": 1, "run": self.run, "items": items})
            self._saved = serial
