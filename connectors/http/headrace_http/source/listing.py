"""Reads a list of JSON items in rounds, each from its first page to its last."""

import logging
import math
import secrets
import time
from collections.abc import Generator, Iterator
from pathlib import Path

from msgspec.structs import replace

from headrace import Batch, EndOfSource
from headrace.cdc import Event, HistoryGone, Quiet
from headrace.http.polling import Token, spanning
from headrace_http.source.config import HttpSourceConfig
from headrace_http.source.items import Items
from headrace_http.source.pages import Page, Turn, pages_of
from headrace_http.source.reader import Reader
from headrace_http.source.window import Clock, Seen

log = logging.getLogger("headrace")


class Spot(Token, frozen=True):
    run: str
    """Tells one fresh start from another."""
    serial: int = 0
    """Counts the pages that brought records."""
    page: Page = Page()
    since: float | None = None
    """The time up to which earlier rounds have read."""
    began: float | None = None
    """When this round began, by the server's clock."""
    newest: float | None = None
    """The latest time of an item in this round."""
    ended: bool = False

    @property
    def reached(self) -> float | None:
        """What changes during a round may be behind the pages read, so its start is the limit."""
        if self.newest is None or self.began is None:
            return self.since
        return max(min(self.newest, self.began), self.since or -math.inf)


class ListReader(Reader):
    def __init__(self, config: HttpSourceConfig, folder: Path) -> None:
        super().__init__(config, folder)
        self._items = Items(config.key_fields, self.metadata)
        self._pages = pages_of(self)
        self._clock = Clock(config.time) if config.time else None
        self._seen: Seen | None = None

    def history(self) -> str:
        config = self.config
        paging = config.pagination and (config.pagination.kind, config.pagination.param)
        return (
            f"list {config.url} {config.records_path} {paging} {config.time and config.time.path}"
        )

    def begin(self) -> bytes:
        since = time.time() if self.config.resume_reset == "NEWEST" else None
        return Spot(secrets.token_hex(4), since=since).token

    def confirm(self, token: bytes) -> None:
        self._pages.confirm(token)
        spot = Spot.parse(token)
        if (seen := self._seen) and seen.run == spot.run:
            seen.save(spot.serial)

    def events(self, token: bytes) -> Iterator[Event]:
        spot = Spot.parse(token)
        if self._clock and not (self._seen and self._seen.run == spot.run):
            self._seen = Seen(self.folder, spot.run, spot.serial)
        then = self.config.after_last_page
        while not (spot.ended and then == "stop"):
            spot = yield from self._round(replace(spot, ended=False))
            if then != "stop":
                yield Quiet(spot.token)
        raise EndOfSource

    def _round(self, spot: Spot) -> Generator[Event, None, Spot]:
        query = self._clock.query(spot.since) if self._clock else {}
        may_restart = self.config.after_last_page != "follow"
        while True:
            try:
                turn = self._pages.turn(spot.page, query)
            except HistoryGone as gone:
                if not may_restart:
                    raise
                log.warning("%s; reading from the first page again", gone)
                spot, may_restart = replace(spot, page=Page()), False
                continue
            start = spot.token
            records, spot = self._take(turn, spot)
            yield spanning(records, start, spot.token)
            if turn.is_last:
                return spot

    def _take(self, turn: Turn, spot: Spot) -> tuple[Batch, Spot]:
        """The records of a page, and the spot after them."""
        if self._clock:
            records, spot = self._take_unseen(turn, spot, self._clock)
        else:
            records = self._items.records(turn.items)
        spot = replace(spot, serial=spot.serial + bool(records), page=turn.following)
        then = self.config.after_last_page
        if turn.is_last and then != "follow":
            spot = Spot(spot.run, spot.serial, since=spot.reached, ended=then == "stop")
        return records, spot

    def _take_unseen(self, turn: Turn, spot: Spot, clock: Clock) -> tuple[Batch, Spot]:
        assert self._seen
        times = clock.times(turn.items)
        known = [*filter(math.isfinite, times), *filter(None, [spot.newest])]
        spot = replace(spot, began=spot.began or turn.sent_at, newest=max(known, default=None))
        new = self._seen.sift(turn.items, times, spot.serial + 1)
        oldest = (spot.reached or -math.inf) - clock.overlap - 1  # a query is in whole seconds
        if turn.is_last:
            self._seen.end_round(oldest)
        else:
            self._seen.prune(oldest)
        faults = {n: clock.fault for n, index in enumerate(new) if times[index] == math.inf}
        return self._items.records([turn.items[index] for index in new], faults), spot
