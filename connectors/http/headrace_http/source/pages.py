"""Fetches a page of a list, and finds the next: by a cursor, by a link, or by its number."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from headrace import Fatal, Rows
from headrace.cdc import HistoryGone
from headrace.http.links import Links
from headrace.http.response import Response
from headrace.http.tables import TableParser
from headrace.http.urls import with_query
from headrace.values import to_json, to_text
from headrace_http.source.config import Pagination
from headrace_http.source.ending import Ending
from headrace_http.source.items import fingerprint, fingerprints
from headrace_http.source.paths import MISSING, JsonPath
from headrace_http.source.reader import Reader

_ANCHORS = 4
_PAGES_BACK = 3
_MOST_RESTARTS = 5


class Page(Struct, frozen=True, omit_defaults=True):
    """Where to read on. This is stored."""

    at: str = ""
    """A cursor, a link or a number. Empty for the first page."""
    read: int = 0
    """How many of its items have been delivered, if it was the last page."""
    marks: tuple[str, ...] = ()
    """The fingerprint of those; for numbered pages, one for each of the latest items."""


class Turn(NamedTuple):
    items: Sequence[Any]
    following: Page
    is_last: bool
    sent_at: float


class Pages(ABC):
    def __init__(self, reader: Reader, pagination: Pagination | None) -> None:
        self._reader = reader
        self._records = JsonPath(reader.config.records_path)
        self._more = JsonPath(pagination.more_path) if pagination and pagination.more_path else None
        self._follows = reader.config.after_last_page == "follow"
        self._parse: Callable[[Response], Any] = Response.json

    @abstractmethod
    def turn(self, page: Page, query: Mapping[str, str]) -> Turn:
        """The items from this page on, as far as one answer goes. Raises HistoryGone."""

    def confirm(self, token: bytes) -> None:  # noqa: B027
        """No page before this token is asked for again."""

    def _read(self, response: Response) -> tuple[Any, Sequence[Any], bool | None]:
        """The answer, its items, and whether it says that there are more."""
        if response.require_ok().status == 204:
            return None, [], False
        answer = self._parse(response)
        items = None if answer == {} else self._records.find(answer)
        if not isinstance(items, list | Rows | None):
            raise Fatal(f'there is no list at "records.path", {self._records.text}: {response}')
        more = self._more.find(answer) if self._more else None
        if self._more and not isinstance(more, bool):
            raise Fatal(f'there is no true or false at "pagination.morePath": {response}')
        return answer, items or [], more


class LinkedPages(Pages):
    """Each answer names the next page, if any."""

    def __init__(self, reader: Reader, pagination: Pagination | None) -> None:
        super().__init__(reader, pagination)
        self._kind = pagination.kind if pagination else None
        self._path = JsonPath(pagination.path) if pagination and pagination.path else None
        self._param = (pagination and pagination.param) or "cursor"
        self._links = Links(reader.folder)
        self._ending = pagination and Ending(pagination, self._records, reader.folder)
        in_list = self._is_in_list(self._path) or self._is_in_list(self._more)
        if not (self._follows or reader.config.time or in_list):  # nothing looks into the items
            self._parse = TableParser(self._records.steps).parse

    def turn(self, page: Page, query: Mapping[str, str]) -> Turn:
        if page.at and self._kind == "link":
            url = self._links.restore(page.at, self._reader.client)
        else:
            url = with_query(
                self._reader.url, {**query, self._param: page.at} if page.at else query
            )
        response = self._reader.ask(url)
        if page.at and response.status == 410:
            raise HistoryGone(f"the {self._kind} of the next page has expired: {response}")
        answer, items, more = self._read(response)
        following = self._following(response, answer)
        if self._ending:
            if following or (self._path and self._path.find(answer) is not MISSING):
                self._ending.prove()
            elif more is None and (items or not self._is_in_list(self._path)):
                self._ending.check(response, answer, is_among_items=self._is_in_list(self._path))
        is_known = page.read and (_digest(items[: page.read]),) == page.marks
        new = items[page.read :] if is_known else items
        if following and following != page.at:
            is_last = more is False or (more is None and self._follows and not items)
            return Turn(new, Page(following), is_last, response.sent_at)
        if more or (following and items and not self._follows and more is None):
            raise Fatal(
                f"the list goes on, but an answer has no new {self._kind}; "
                'check "pagination.path" and "pagination.param"'
            )
        same = Page(page.at, len(items), (_digest(items),)) if self._follows else page
        return Turn(new, same, True, response.sent_at)

    def confirm(self, token: bytes) -> None:
        self._links.confirm(token)

    def _is_in_list(self, path: JsonPath | None) -> bool:
        steps = self._records.steps
        return path is not None and path.steps[: len(steps)] == steps

    def _following(self, response: Response, answer: Any) -> str | None:
        if self._path:
            found = self._path.find(answer)
            if found is MISSING or found is None or found is False or found == "":
                return None
            if not isinstance(found, str | int):
                raise Fatal(f'there is no {self._kind} at "pagination.path": {response}')
            if self._kind == "cursor":
                return to_text(found)
            return self._links.store(response.resolve(str(found)), self._reader.client)
        link = response.link("next") if self._kind else None
        return link and self._links.store(link, self._reader.client)


class NumberedPages(Pages):
    """When an item leaves the list, the later ones slide forward, maybe onto a page already read.

    So each page is followed by a look back for the latest items that were delivered. What comes
    after them now is new. This also finds what was appended to a page that was not yet full.

    An insert between those two requests would push such an item back unseen, so the page is then
    read once more. A feed has no inserts.
    """

    def __init__(self, reader: Reader, pagination: Pagination) -> None:
        super().__init__(reader, pagination)
        self._pagination = pagination
        self._previous: list[Any] = []
        self._lost_at = self._restarts = 0

    def turn(self, page: Page, query: Mapping[str, str]) -> Turn:
        first, step = self._pagination.first, self._pagination.step
        number = int(page.at) if page.at else first
        items, more, sent_at = self._fetch(number, query)
        slid: list[Any] = []
        if page.marks:
            self._previous = self._fetch(number - step, query)[0]
            if (start := _after_anchor(self._previous, page.marks)) is not None:
                slid = self._previous[start:]
                self._restarts *= number != self._lost_at
            elif _after_anchor(items, page.marks) is None:
                return Turn([], self._find_place(number, page.marks, query), False, sent_at)
            if not self._follows:
                earlier, (items, more, _) = items, self._fetch(number, query)
                slid += _except(earlier, slid + items)
        if items and number > first:
            self._check_progress(items)
        self._previous, new = items, slid + items
        anchors = fingerprints(new[-_ANCHORS:]) if self._pagination.recheck else []
        if more and not items:  # a server may filter a page after it has cut it
            return Turn(new, Page(str(number + step)), False, sent_at)
        marks = (*page.marks, *anchors)[-_ANCHORS:]
        following = Page(str(number + step if items else number), marks=marks)
        return Turn(new, following, not items or more is False, sent_at)

    def _fetch(self, number: int, query: Mapping[str, str]) -> tuple[list[Any], bool | None, float]:
        param = self._pagination.param or "page"
        response = self._reader.ask(with_query(self._reader.url, {**query, param: str(number)}))
        if response.status == 404 and number > self._pagination.first:
            return [], False, response.sent_at
        _, items, more = self._read(response)
        return list(items), more, response.sent_at

    def _find_place(self, number: int, marks: tuple[str, ...], query: Mapping[str, str]) -> Page:
        """For a list that has slid by more than a page. If need be, it is read from its start."""
        first, step = self._pagination.first, self._pagination.step
        for earlier in range(number - 2 * step, first - 1, -step)[:_PAGES_BACK]:
            if _after_anchor(self._fetch(earlier, query)[0], marks) is not None:
                return Page(str(earlier + step), marks=marks)
        self._restarts = self._restarts + 1 if number == self._lost_at else 1
        self._lost_at = number
        if self._restarts >= _MOST_RESTARTS:
            raise Fatal(
                "a page has other items each time that it is read. Ask for a steady order; if the "
                'items hold something that always differs, switch off "pagination.recheck"'
            )
        return Page()

    def _check_progress(self, items: list[Any]) -> None:
        if items == self._previous:
            raise Fatal(
                'two pages have the same items; check "pagination.param", and if the server '
                'repeats its last page, set "pagination.morePath"'
            )
        if 0 < len(self._previous) < self._pagination.step:
            raise Fatal(f'a page has {len(self._previous)} items, so "pagination.step" skips some')


def pages_of(reader: Reader) -> Pages:
    pagination = reader.config.pagination
    if pagination and pagination.kind == "page":
        return NumberedPages(reader, pagination)
    return LinkedPages(reader, pagination)


def _digest(items: Sequence[Any]) -> str:
    return fingerprint(to_json(items))


def _except(items: list[Any], others: list[Any]) -> list[Any]:
    if items == others:
        return []
    known = set(fingerprints(others))
    return [i for i, mark in zip(items, fingerprints(items), strict=True) if mark not in known]


def _after_anchor(items: list[Any], marks: tuple[str, ...]) -> int | None:
    """The index after the latest of the marked items that is still here."""
    tail = fingerprints(items[-len(marks) :])
    if tuple(tail) == marks:
        return len(items)
    prints = fingerprints(items)
    return next((prints.index(mark) + 1 for mark in reversed(marks) if mark in prints), None)
