"""The base class of change sources: a snapshot, then a stream, with no gap."""

import contextlib
import math
import time
from abc import abstractmethod
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from typing import final

from headrace.batch import Batch
from headrace.cdc import copies
from headrace.cdc.bookmark import Bookmark, is_started_by_a_person
from headrace.cdc.config import ChangeConfig
from headrace.cdc.events import Event, HistoryGone, Progress, Quiet, Reconnect, Start, Terminate
from headrace.cdc.place import Place, digest
from headrace.cdc.repeats import Repeats
from headrace.cdc.screen import Screen
from headrace.errors import EndOfSource, Fatal, Retry
from headrace.record import Record
from headrace.source import Source

_AFRESH = 'to start afresh, give the connector a new id, or run it once with "ignoreResume"'


class ChangeSource[ConfigT: ChangeConfig](Source[ConfigT]):
    """A connector supplies `connect`, `begin` and `stream`, and maybe a `snapshot`.

    A token is the system's own mark of a moment in its history. Any method may raise Retry, and
    `snapshot` and `stream` may raise HistoryGone.
    """

    config_class = ChangeConfig

    limit: int
    """About how many records the next batch should have."""
    timeout: float
    """How long to wait for the next event, in seconds."""

    @abstractmethod
    def connect(self) -> str:
        """Returns a name for the history that is read. A position fits no other."""

    def collections(self) -> Sequence[str]:
        """What to snapshot, in a steady order. One that is new here later gets its own snapshot."""
        return [""]

    @abstractmethod
    def begin(self, start: Start) -> bytes:
        """Returns the token of a fresh start. A snapshot that follows must be no older."""

    def snapshot(self, collection: str, cursor: bytes | None, token: bytes) -> Iterator[Batch]:
        """Yields what follows the cursor. A record's position is the cursor after it."""
        return iter(())

    @abstractmethod
    def stream(self, token: bytes) -> Iterator[Event]:
        """Yields the changes from the token on. If it ends, it is called again after `pollMs`.

        Changes may share a token, if a stream from that token brings all of them again.
        """

    def confirm(self, token: bytes) -> None:
        """No stream will start before this token again, so the system may drop what precedes it."""

    def keep_alive(self) -> None:
        """Called about once a second, also while the pipeline takes no records."""

    def disconnect(self) -> None:
        """Follows every `connect`, also one that raised."""

    def adopt(self, position: bytes) -> tuple[bytes, bool] | None:
        """For another program's position: its token, and whether its snapshot was complete."""
        return None

    _place: Place | None = None
    """After the last record or checkpoint that was handed out. It outlasts a reconnect."""
    _steps: Generator[Batch | None] | None = None
    _screen: Screen | None = None
    _ignores_position = False
    _failures = 0

    def on_created(self) -> None:
        Bookmark(self.context).delete()

    @final
    def open(self, position: bytes | None) -> None:
        self._screen = self._screen or Screen(self.config, self.config.as_pulse)
        self._stored, self._last_sent = position, position
        self._bookmark_due: bytes | None = None
        self._confirmation_due: bytes | None = None
        self._paused_until = self._checkpoint_at = self._confirm_at = -math.inf
        with self._reconnecting():
            self._origin = digest(self.connect())
            self._names = list(self.collections())
            self._place = self._place or self._first_place(position)
            if self._place.origin != self._origin:
                raise Fatal(f"the stored position belongs to another server or object; {_AFRESH}")
        self._marked = position
        self._steps = self._run()

    @final
    def read(self, limit: int, timeout: float) -> Sequence[Record]:
        assert self._steps
        self.limit, self.timeout = limit, timeout
        with self._reconnecting():
            self._commit()
            started, marked = time.monotonic(), self._marked
            if self._paused_until > started:
                time.sleep(min(self._paused_until - started, timeout))
                return []
            # A checkpoint ends the read, since it would be stored after any records that follow.
            while not (batch := next(self._steps)) and self._marked == marked:
                if self._paused_until >= started or time.monotonic() > started + timeout:
                    break
        if batch or self._paused_until >= started:  # waiting for an answer is no sign of life
            self._failures = 0
        if batch:
            self._last_sent = self._marked = batch.positions[-1]
            self._bookmark_due = None
        return batch or []

    @final
    def ack(self, positions: Sequence[bytes]) -> None:
        self._stored = self._confirmation_due = positions[-1]

    @final
    def tick(self) -> None:
        with self._reconnecting():
            self._commit()
            self.keep_alive()

    @final
    def teardown(self) -> None:
        try:
            if self._steps:
                self._confirm_at = -math.inf
                with contextlib.suppress(Retry):
                    self._commit()
                self._steps.close()
        finally:
            self._steps = None
            self.disconnect()
            if self._screen:
                self._screen.report()

    def _first_place(self, stored: bytes | None) -> Place:
        if self.config.ignore_resume and is_started_by_a_person(self.context):
            self._ignores_position = True  # also on the next attempt, if `begin` meets an outage
        if self._ignores_position or not (position := Bookmark(self.context).follow(stored)):
            return self._fresh_place("NEWEST")
        if place := Place.parse(position):
            return place
        if adopted := self.adopt(position):
            token, is_copied = adopted
            return Place(self._origin, copies.all_copied(self._names if is_copied else []), token)
        raise Fatal(f"the stored position is not one of this connector's; {_AFRESH}")

    def _fresh_place(self, usual: Start) -> Place:
        """It is on disk at once, or a crash would begin again further on."""
        token = self.begin(self.config.resume_reset or usual)
        place = Place(self._origin, copies.NONE_COPIED, token)
        Bookmark(self.context).save(self._stored, place.position)
        return place

    def _run(self) -> Generator[Batch | None]:
        """Yields records, or None wherever `read` may return without any."""
        assert self._screen
        while True:
            try:
                yield from self._take_snapshots()
                while True:
                    yield from self._follow_stream()
                    self._pause()
                    yield None
            except EndOfSource:
                self._checkpoint()
                raise
            except HistoryGone as gone:
                action = self.config.on_resume_fail
                if action == "FATAL":
                    advice = 'to start afresh and accept the gap, set "onResumeFail" to SKIP'
                    raise Fatal(f"the source cannot resume: {gone}; {advice}") from None
                self._screen.skip(action, "gaps", f"starting afresh, with a gap: {gone}")
            while self._stored != self._last_sent:  # late acks would outdate the new bookmark
                self._pause()
                yield None
            self._bookmark_due = self._confirmation_due = None
            self._place = self._fresh_place("NEWEST" if self.config.takes_snapshot else "OLDEST")
            yield None

    def _take_snapshots(self) -> Iterator[Batch | None]:
        assert self._place
        resumed = self._place
        done, todo = copies.divide(self._names, resumed.copied, self.context.state_dir)
        copied = copies.all_copied(done)
        if not todo and (copied, "") == (resumed.copied, resumed.collection):
            return
        # With other collections, the changes that share a token are not the ones that were counted.
        place = Place(self._origin, copied, resumed.token)
        for name in todo if self.config.takes_snapshot else ():
            inside = place._replace(collection=digest(name))
            cursor = resumed.cursor if resumed[:5] == inside[:5] else None
            for batch in self.snapshot(name, cursor, place.token):
                if batch:
                    positions = inside.in_snapshot(batch.positions)
                    last = inside._replace(cursor=batch.positions[-1])
                    yield from self._deliver(replace(batch, positions=positions), last)
                else:
                    yield None
            self._place = place = place._replace(copied=copies.with_copied(place.copied, name))
            self._checkpoint()
            yield None
        self._place = place._replace(copied=copies.all_copied(done + todo))
        self._checkpoint()
        yield None

    def _follow_stream(self) -> Iterator[Batch | None]:
        assert self._place and self._screen
        start = self._place
        repeats = Repeats(self.config.offset_type, start.token, start.count)
        for event in self.stream(start.token):
            batch = None
            match event:
                case Batch():
                    indexes, numbers = repeats.sift(event.positions)
                    batch = event.select(indexes)
                    batch = replace(batch, positions=start.in_stream(batch.positions, numbers))
                case Terminate(token, what) if repeats.sift([token])[0]:
                    if not self.config.ignore_terminate:
                        raise event.error()
                    self._screen.skip("SKIP", "terminates", f"{what}; going on")
                case Quiet(token):
                    self._pause()
                    if token:
                        repeats.advance(token)
                case Progress(token):
                    repeats.advance(token)
            place = start._replace(token=repeats.token, count=repeats.count)
            if batch:
                yield from self._deliver(batch, place)
            else:
                self._place = place
                self._checkpoint_if_due()
                yield None

    def _deliver(self, batch: Batch, last: Place) -> Iterator[Batch]:
        assert self._screen
        batch, error = self._screen.apply(batch)
        if error:
            self._place = Place.parse(batch.positions[-1]) if batch else self._place
            yield batch
            raise error
        self._place = last
        if not batch:
            self._checkpoint_if_due()
        yield batch

    def _pause(self) -> None:
        self._paused_until = time.monotonic() + self.config.poll_seconds

    def _checkpoint_if_due(self) -> None:
        if time.monotonic() >= self._checkpoint_at:
            self._checkpoint()

    def _checkpoint(self) -> None:
        assert self._place
        if (position := self._place.position) != self._marked:
            self._marked = position
            self._checkpoint_at = time.monotonic() + self.config.commit_ms / 1000
            if self.outlet.checkpoint(position):
                self._last_sent = position
            else:
                self._bookmark_due = position

    def _commit(self) -> None:
        if self._bookmark_due and self._stored == self._last_sent:
            Bookmark(self.context).save(self._stored, self._bookmark_due)
            self._confirmation_due, self._bookmark_due = self._bookmark_due, None
        if self._confirmation_due and time.monotonic() >= self._confirm_at:
            place, self._confirmation_due = Place.parse(self._confirmation_due), None
            self._confirm_at = time.monotonic() + self.config.commit_ms / 1000
            assert place
            self.confirm(place.token)

    @contextlib.contextmanager
    def _reconnecting(self) -> Iterator[None]:
        try:
            yield
        except Reconnect:
            raise
        except Retry as outage:
            if self.config.disable_reconnect:
                raise Fatal(f'{outage}; "disableReconnect" forbids another attempt') from None
            outage.after = max(outage.after or 0, self.config.reconnect_seconds(self._failures))
            self._failures += 1
            raise
