"""Compares listings with what is known, and waits for each difference to hold still."""

import logging
import math
import time
from typing import NamedTuple

from headrace import Retry
from headrace_file.config import FileSourceConfig
from headrace_file.stores import Store, Version
from headrace_file.watching.selection import Selection

log = logging.getLogger(__name__)

NO_VERSION: Version = -1, 0, ""
"""Differs from that of any file."""
_PATHS_IN_A_CALL = 5000


class Change(NamedTuple):
    path: str
    before: Version | None
    after: Version | None


class Survey:
    def __init__(
        self,
        config: FileSourceConfig,
        store: Store,
        selection: Selection,
        known: dict[str, Version],
    ) -> None:
        self._config, self._store, self._selection, self._known = config, store, selection, known
        self._address = config.address
        self._settle = 0 if store.shows_only_whole_files else config.settle.total_seconds()
        self._reported: set[str] = set()
        self.waiting: dict[str, tuple[Version | None, float]] = {}
        """How each unsettled file looked last, and since when."""
        self._last_settled: dict[str, tuple[Version | None, float]] = {}
        self._newcomers: list[str] = []
        """Those that began to wait at the last look."""
        self.root_exists = True

    def go_on_from(self, earlier: Survey) -> None:
        """What it gave last may not have been stored, and must not now wait behind newer files."""
        self.waiting = earlier._last_settled | earlier.waiting
        self._newcomers = earlier._newcomers

    @property
    def is_empty(self) -> bool:
        return not (self._known or self.waiting)

    def poll(self) -> list[Change]:
        """The changes that have settled, oldest first. From now on they count as known."""
        started = time.monotonic()
        self.look()
        settled = {
            path: version
            for path, (version, since) in self.waiting.items()
            if max(0, started - since) >= self._settle or self._is_old(version)
        }
        if present := [path for path, version in settled.items() if version]:
            self._hold_back(settled, present)
        changes = [Change(path, self._known.pop(path, None), v) for path, v in settled.items()]
        self._last_settled = {path: self.waiting.pop(path) for path in settled}
        for path, _, version in changes:
            if version:
                self._known[path] = version
        return sorted(changes, key=lambda change: _rank(change.path, change.after))

    def forget(self, path: str, version: Version) -> None:
        """Has the file count as changed, even if it looks like this version again."""
        if self._known.get(path) == version:
            self._known[path] = NO_VERSION

    def look(self) -> float:
        """Notes how the files differ. Returns the seconds until that may have settled."""
        differences = self.differences()
        now, earlier = time.monotonic(), self.waiting
        self.waiting = {
            path: earlier[path] if earlier.get(path, ((),))[0] == version else (version, now)
            for path, version in differences.items()
        }
        self._keep_order([path for path in differences if path not in earlier], now)
        young = (since for version, since in self.waiting.values() if not self._is_old(version))
        return max(0, max(young, default=-math.inf) + self._settle - now)

    def differences(self) -> dict[str, Version | None]:
        known, root = self._known, self._selection.root
        try:
            found, self.root_exists = self._selection.find(self._store), True
        except FileNotFoundError:
            # More likely a lost mount than the end of every file.
            had_files = any(map(self._selection.wants, known.keys() - {root}))
            if had_files and not self._config.ignore_terminate:
                advice = 'if its files are gone for good, set "ignoreTerminate"'
                raise Retry(f"{self._address.show(root)} has vanished; {advice}") from None
            found, self.root_exists = {}, False
        if found == known:
            return {}
        wants, last = self._selection.wants, known.get
        differences: dict[str, Version | None] = {
            path: version
            for path, version in found.items()
            if last(path) != version and wants(path)
        }
        gone = [path for path in known if path not in found]
        return differences | dict.fromkeys(filter(wants, gone))

    def _keep_order(self, newcomers: list[str], now: float) -> None:
        """A listing can miss a file that comes meanwhile, and show the next. That one must wait."""
        waiting = self.waiting
        if ranks := [_rank(path, waiting[path][0]) for path in newcomers if waiting[path][0]]:
            oldest = min(ranks)
            for path in self._newcomers:
                if path in waiting and _rank(path, version := waiting[path][0]) > oldest:
                    waiting[path] = version, now
        self._newcomers = newcomers

    def _is_old(self, version: Version | None) -> bool:
        """Only a local file tells by our own clock when it last changed."""
        changed = version and version[2]
        return isinstance(changed, int) and time.time_ns() - changed > self._settle * 1e9

    def _hold_back(self, settled: dict[str, Version | None], present: list[str]) -> None:
        held: set[str] = set()
        for start in range(0, len(present), _PATHS_IN_A_CALL):
            held.update(self._store.still_open(present[start : start + _PATHS_IN_A_CALL]))
        for path in held:
            del settled[path]
        for path in held - self._reported:
            log.warning("%s is open for writing; it is read once closed", self._address.show(path))
        self._reported = held


def _rank(path: str, version: Version | None) -> tuple[int, str]:
    return version[1] if version else 0, path
