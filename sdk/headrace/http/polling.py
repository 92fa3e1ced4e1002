"""For change sources that read a page at a time."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Self

import msgspec

from headrace.batch import Batch
from headrace.cdc import Event, Progress, Quiet
from headrace.errors import Fatal

_AHEAD_BYTES = 2**19
# A batch costs the whole pipeline about a millisecond, so it waits this long for further pages.
_GATHER_SECONDS = 0.02


class Token(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The base of a token that has several parts, and is stored as JSON."""

    @classmethod
    def parse(cls, token: bytes) -> Self:
        try:
            return msgspec.json.decode(token, type=cls)
        except ValueError as error:
            raise Fatal(f"the stored position cannot be read: {error}") from None

    @property
    def token(self) -> bytes:
        return msgspec.json.encode(self)


def spanning(page: Batch, start: bytes, end: bytes) -> Batch | Progress:
    """Gives a page its tokens: only the last record leads past it.

    A page can differ when it is fetched again, so to skip a number of its records could lose some.
    An empty page counts too, or each outage would send the source back over the same ones.
    """
    if not page:
        return Progress(end)
    return replace(page, positions=[start] * (len(page) - 1) + [end])


def read_ahead(
    events: Iterator[Event], received: Callable[[], int], timeout: Callable[[], float]
) -> Iterator[Event]:
    """The same events, made on a thread of their own, with batches joined.

    The next request so overlaps the delivery of the last answer, and a silent server holds up no
    stop. The thread waits at each Quiet until the pause is over, and whenever the bytes `received`
    are half a megabyte ahead. An error comes after all the events before it.
    """
    reader = _Reader(events, received)
    threading.Thread(target=reader.run, daemon=True).start()
    try:
        while True:
            event = reader.take(timeout())
            if isinstance(event, BaseException):
                raise event
            yield event
            if isinstance(event, Quiet):
                reader.resume()
    except StopIteration:
        return
    finally:
        reader.close()


def _moves_on(event: Event | BaseException) -> bool:
    return isinstance(event, Batch | Progress)


class _Reader:
    def __init__(self, events: Iterator[Event], received: Callable[[], int]) -> None:
        self._events, self._received = events, received
        self._ready: deque[Event | BaseException] = deque()
        self._changed = threading.Condition()
        self._taken_at = received()
        self._paused = self._closed = False

    def run(self) -> None:
        while not self._closed:
            event: Event | BaseException
            try:
                event = next(self._events)
            except BaseException as error:
                event = error
            with self._changed:
                if self._ready and isinstance(self._ready[-1], Progress) and _moves_on(event):
                    self._ready.pop()
                self._ready.append(event)
                self._paused = isinstance(event, Quiet)
                if len(self._ready) == 1 or self._is_gathered():
                    self._changed.notify_all()
                if isinstance(event, BaseException):
                    return
                self._changed.wait_for(self._may_go_on)

    def take(self, timeout: float) -> Event | BaseException:
        """An empty batch if nothing comes in time."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._ready, timeout):
                return Batch.of([])
            self._changed.wait_for(self._is_gathered, _GATHER_SECONDS)
            batches = []
            while self._ready and isinstance(batch := self._ready[0], Batch):
                batches.append(batch)
                self._ready.popleft()
            self._taken_at = self._received()
            self._changed.notify_all()
            if not batches:
                return self._ready.popleft()
        return Batch.join(list(filter(None, batches)) or batches)

    def resume(self) -> None:
        with self._changed:
            self._paused = False
            self._changed.notify_all()

    def close(self) -> None:
        self._closed = True
        self.resume()

    def _is_gathered(self) -> bool:
        return not (_moves_on(self._ready[-1]) and self._may_go_on())

    def _may_go_on(self) -> bool:
        has_room = not self._ready or self._received() - self._taken_at < _AHEAD_BYTES
        return self._closed or (has_room and not self._paused)
