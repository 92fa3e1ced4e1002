"""Watches files, and delivers the records in them or the changes to them."""

import contextlib
import logging
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import PurePosixPath
from typing import Any

from headrace import Batch, EndOfSource, Fatal, Operation, Record
from headrace.cdc import ChangeSource, Event, HistoryGone, Quiet, Start
from headrace.record import Fields
from headrace_file import stores
from headrace_file.config import FileSourceConfig
from headrace_file.errors import Damaged
from headrace_file.formats import Origin, compression
from headrace_file.stores import Version
from headrace_file.watching.contents import Changed, Contents, Frozen
from headrace_file.watching.ledger import Entry, Ledger
from headrace_file.watching.selection import Selection
from headrace_file.watching.survey import Change, Survey
from headrace_file.watching.tokens import Token, with_tokens

log = logging.getLogger(__name__)

_FIRST_WAIT_SECONDS = 5
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NOTHING = Batch.of([])
"""Yielded so that a stop need not wait for the next record."""


class WatchingSource(ChangeSource[FileSourceConfig]):
    _has_started = False
    _awaited: set[str]
    """The files that were unsettled at the start. A source that does not follow ends after them."""

    def connect(self) -> str:
        config, address = self.config, self.config.address
        self._closing = contextlib.ExitStack()
        self._store = self._closing.enter_context(contextlib.closing(stores.connect(config)))
        self._ledger = Ledger(self.context.state_dir)
        self._closing.callback(self._ledger.close)
        self._selection = Selection(address.path, config.exclude)
        name = PurePosixPath(self._selection.root).name or address.authority
        for suffix in compression.SUFFIXES.values():
            name = name.removesuffix(suffix)
        self._collection = config.collection or PurePosixPath(name).stem
        self._start_survey()
        if not self._has_started:
            self._await_first_files()
        server = address.authority.rpartition("@")[2] or config.options.get("host", "")
        root = self._selection.root.encode(errors="backslashreplace").decode()
        return f"{config.emit} {config.format} {address.protocol} {server} {root}"

    def disconnect(self) -> None:
        self._closing.close()

    def begin(self, start: Start) -> bytes:
        self._ledger.reset()
        self._start_survey()
        if self.config.resume_reset == "NEWEST":
            found = self._survey.differences()
            self._ledger.add(Change(path, None, version) for path, version in found.items())
            self._start_survey()
        self._await_first_files()
        return self._token(self._ledger.last_number()).encode()

    def confirm(self, token: bytes) -> None:
        if (place := Token.parse(token)).epoch == self._ledger.epoch:
            self._ledger.compact(before=place.entry)

    def stream(self, token: bytes) -> Iterator[Event]:
        place = Token.parse(token)
        if place.epoch != self._ledger.epoch or place.entry > self._ledger.last_number():
            raise HistoryGone(f"{self.context.state_dir} has lost the list of files that were read")
        self._gave_up = False
        while True:
            if entry := self._ledger.entry_from(place.entry + (place.line is None)):
                skip = place.line if entry.number == place.entry else 0
                yield from self._deliver_entry(entry, skip or 0)
                place = self._token(entry.number)
            elif not self._gave_up and (changes := self._poll()):
                self._ledger.add(changes)
            else:
                break
        if not self._gave_up:  # otherwise the next poll tells what became of that file
            self._awaited &= self._survey.waiting.keys()
            if not (self.config.follow or self._awaited):
                raise EndOfSource
        yield Quiet(place.encode())

    def _poll(self) -> list[Change]:
        """A file's end that has waited long enough comes before any newer file."""
        changes = self._survey.poll()
        changed = self._survey.waiting.keys() | {change.path for change in changes}
        held = self._ledger.held(self._unended_cutoff())
        return [change for change in held if change.path not in changed] + changes

    def _unended_cutoff(self) -> float:
        """A file that looks unfinished counts as it is, if it has been the same since then."""
        wait = self.config.settle_unended.total_seconds()
        is_patient = wait and self.config.follow and not self._store.knows_every_writer
        return time.time() - wait if is_patient else math.inf

    def _start_survey(self) -> None:
        earlier = getattr(self, "_survey", None)
        self._survey = Survey(self.config, self._store, self._selection, self._ledger.known())
        if earlier:
            self._survey.go_on_from(earlier)

    def _await_first_files(self) -> None:
        """Until `open` returns, the pipeline does not count as idle."""
        wait = self._survey.look()
        address = self.config.address
        if not (self._survey.root_exists or self.config.follow):
            raise Fatal(f"{address.show(self._selection.root)} does not exist")
        if self._survey.is_empty and not self._has_started:
            log.warning("there is no file at %s so far", address.show(address.path))
        self._awaited, self._has_started = set(self._survey.waiting), True
        time.sleep(min(wait, _FIRST_WAIT_SECONDS))

    def _token(self, entry: int, line: int | None = None) -> Token:
        return Token(self._ledger.epoch, entry, line)

    def _deliver_entry(self, entry: Entry, skip: int) -> Iterator[Batch]:
        path, _, version = entry.change
        name = self.config.address.show(path)
        origin = Origin.of(name, name, self._collection)
        if self.config.emit == "changes":
            yield Batch.of([_describe(entry.change, origin, self._token(entry.number).encode())])
            return
        yield _NOTHING
        if not version:
            if entry.was_held and not self._store.version(path):
                self._report_loss(name)
            return
        contents = Contents(self.config, origin, Frozen(self._store, path, version), entry.mark)
        try:
            records = self._records(contents, origin, entry, skip)
            yield from with_tokens(records, self._token(entry.number, skip))
            return
        except Changed:
            log.warning("%s changed before it was read to its end; it will be read again", name)
            self._awaited.add(path)
        except FileNotFoundError:
            self._report_loss(name)
        self._ledger.give_up(entry.number, contents.first_mark)
        self._survey.forget(path, version)
        self._gave_up = True

    def _records(
        self, contents: Contents, origin: Origin, entry: Entry, skip: int
    ) -> Iterator[Batch]:
        """The mark is stored before the last record leaves."""
        _, before, version = entry.change
        assert version
        since = _last_change(version)
        may_grow = before != version and since > self._unended_cutoff()
        is_barren = not skip
        try:
            for batch in contents.read(skip, lambda: self.limit, may_grow):
                is_barren = False
                yield batch
            doubt = "the last line has no line end" if contents.holds_back else None
        except Damaged as damage:
            if not may_grow:
                self._ledger.set_mark(entry.number, contents.first_mark, durably=True)
                numbers: Any = [0]
                yield replace(Batch.of([origin.unreadable("", b"", damage)]), positions=numbers)
                return
            doubt = str(damage)
        if doubt:
            log.warning('%s: %s; it may yet grow, so "settleUnended" applies', origin.name, doubt)
        self._ledger.set_mark(
            entry.number, contents.mark, durably=bool(doubt), held_since=since if doubt else None
        )
        if is_barren:
            self._ledger.set_barren(entry.number)

    def _report_loss(self, name: str) -> None:
        problem = f"{name} vanished before it was read to its end"
        if not self.config.skip_missing and self.config.on_resume_fail == "FATAL":
            raise Fatal(f'{problem}; put it back, or set "skipMissing" to true to go on regardless')
        if self.config.on_resume_fail != "MUTE":
            log.warning("%s; going on", problem)


def _last_change(version: Version) -> float:
    """By the file system's clock, if it has one. A local writer cannot set back the ctime."""
    _, modified, tag = version
    nanoseconds = tag if isinstance(tag, int) else modified
    return min(nanoseconds / 1e9 or math.inf, time.time())


def _describe(change: Change, origin: Origin, token: bytes) -> Record:
    def row(version: Version | None) -> Fields | None:
        if not version:
            return None
        modified = _EPOCH + timedelta(microseconds=version[1] // 1000) if version[1] else None
        return {"path": origin.name, "size": version[0], "modified": modified}

    _, before, after = change
    operation = (Operation.UPDATE if before else Operation.CREATE) if after else Operation.DELETE
    return Record(token, operation, origin.metadata, {"path": origin.name}, row(before), row(after))
