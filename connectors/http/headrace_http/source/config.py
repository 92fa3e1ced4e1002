"""The source's settings."""

from collections.abc import Callable
from datetime import timedelta
from functools import cached_property
from typing import Any, ClassVar, Literal

from headrace import Config, Problems, setting
from headrace.cdc import ChangeConfig
from headrace.cdc.config import OffsetType
from headrace.functions import load_function
from headrace.http import url_problems
from headrace_http.endpoint import EndpointConfig
from headrace_http.source.paths import JsonPath, path_problems

Method = Literal["GET", "HEAD", "OPTIONS", "POST"]

_POLLING_PERIOD = timedelta(minutes=5)


class Pagination(Config):
    kind: Literal["cursor", "link", "page"] = setting("How the next page is found.", name="type")
    path: str = setting(
        "Where an answer has the next cursor or link. By default, a link is in the header Link.",
        default="",
    )
    param: str = setting(
        "The parameter that takes the cursor or number. By default, `cursor` or `page`.", default=""
    )
    more_path: str = setting("Where an answer says whether more pages follow.", default="")
    first: int = setting("The number of the first page.", default=1, minimum=0)
    step: int = setting(
        "What is added for the next page: 1, or for offsets, the size of a page.",
        default=1,
        minimum=1,
    )
    recheck: bool = setting(
        "Whether to read each numbered page again, to find items that slid onto it.", default=True
    )
    verify: bool = setting(
        "Whether to stop if no answer has yet had a cursor or link where it is looked for, but one "
        "may be elsewhere.",
        default=True,
    )

    def check(self) -> Problems:
        yield from path_problems("path", self.path)
        yield from path_problems("morePath", self.more_path)
        if self.kind == "cursor" and not self.path:
            yield "path", "is needed to find the cursor"
        unused = {
            "path": self.kind == "page" and self.path,
            "param": self.kind == "link" and self.param,
            "first": self.kind != "page" and self.first != 1,
            "step": self.kind != "page" and self.step != 1,
            "recheck": self.kind != "page" and not self.recheck,
            "verify": self.kind == "page" and not self.verify,
        }
        for name in filter(unused.get, unused):
            yield name, f"has no meaning for the type {self.kind}"


class TimeCursor(Config):
    path: str = setting("Where an item has the time of its last change.")
    param: str = setting("The parameter that asks for the items since a time.")
    format: Literal["iso", "seconds", "millis"] = setting(
        "How both spell a time: in ISO 8601, or as a count since 1970.", default="iso"
    )
    overlap: timedelta = setting(
        "How much older than the newest item a late one may be.", default=timedelta(minutes=5)
    )

    def check(self) -> Problems:
        yield from path_problems("path", self.path)
        if self.overlap < timedelta(seconds=1):
            yield "overlap", "must be 1s or more, or items that share a time could be missed"


class Scripts(Config):
    get_request_data: str = setting(
        "A function that gives the next URL: `file.py:name`, or `package.module:name`.", default=""
    )
    parse_response: str = setting("A function that turns an answer into records.", default="")

    @cached_property
    def functions(self) -> dict[str, Callable[..., Any]]:
        """Those that are given, by their setting. `check` loads them."""
        return {}

    def check(self) -> Problems:
        hooks = (
            ("getRequestData", self.get_request_data, 3),
            ("parseResponse", self.parse_response, 1),
        )
        for name, reference, arguments in hooks:
            if reference.endswith(".js"):
                yield name, "cannot be JavaScript; write it in Python, and give file.py:name"
            elif reference:
                try:
                    self.functions[name] = load_function(reference, arguments)
                except ValueError as error:
                    yield name, str(error)


class HttpSourceConfig(EndpointConfig, ChangeConfig):
    start_settings: ClassVar = {"resumeReset": ("", "NEWEST")}
    usual_poll_ms: ClassVar[int] = 1000

    url: str = setting("What to ask. For an action, the address that its path is added to.")
    own_method: Method | None = setting(
        "By default GET, and POST for an action.", name="method", default=None
    )
    body: str = setting("For POST: a body to send, by default as JSON.", default="")
    polling_period: timedelta | None = setting(
        "The pause once all is read. By default 5m, and 1s for an action.", default=None
    )
    collection: str = setting("The records' collection.", default="")
    key_fields: list[str] = setting("Paths to the key's fields in an item.", default=[])
    records_path: str = setting(
        "Where an answer has its list of items; `$` if it is that list.",
        name="records.path",
        default="",
    )
    pagination: Pagination | None = setting("For a list that comes in pages.", default=None)
    after_last_page: Literal["restart", "follow", "stop"] = setting(
        "Whether to read the list again, to wait for what is appended to it, or to end.",
        default="restart",
    )
    time: TimeCursor | None = setting("To ask only for what has changed.", default=None)
    action: str = setting("The path of an action to call.", default="")
    stream: str = setting("Passed to the action.", name="source.stream", default="")
    script: Scripts | None = setting("Functions in Python.", default=None)

    @property
    def method(self) -> Method:
        return self.own_method or ("POST" if self.action else "GET")

    @property
    def hooks(self) -> dict[str, Callable[..., Any]]:
        return self.script.functions if self.script else {}

    @property
    def offset_type(self) -> OffsetType:
        """Tokens are never compared. An action's offsets are, by its reader."""
        return "unordered"

    @property
    def poll_seconds(self) -> float:
        if self.polling_period is not None:
            return self.polling_period.total_seconds()
        if self.action or self.poll_ms is not None:
            return super().poll_seconds
        return _POLLING_PERIOD.total_seconds()

    def check(self) -> Problems:
        yield from super().check()
        yield from url_problems("url", self.url)
        yield from path_problems("records.path", self.records_path)
        yield from self._key_problems()
        kinds = {
            "action": self.action,
            "records.path": self.records_path,
            f"script.{next(iter(self.hooks), '')}": self.hooks,
        }
        if len(chosen := list(filter(kinds.get, kinds))) > 1:
            yield chosen[1], f'cannot be used with "{chosen[0]}"'
        needs = [
            ("pagination.type", self.pagination, "records.path"),
            ("time.path", self.time, "records.path"),
            ("afterLastPage", self.after_last_page != "restart", "records.path"),
            ("source.stream", self.stream, "action"),
            ("offset.type", self.own_offset_type in ("long", "comparable"), "action"),
        ]
        for name, given, needed in needs:
            if given and not kinds[needed]:
                yield name, f'needs "{needed}"'
        yield from self._conflicts()

    def _key_problems(self) -> Problems:
        problems = [p for text in self.key_fields for p in path_problems("keyFields", text)]
        if problems:
            yield from problems
        elif len({JsonPath(text).name for text in self.key_fields}) < len(self.key_fields):
            yield "keyFields", "has two paths that end in the same name"
        elif self.key_fields and not (self.action or self.records_path):
            yield "keyFields", 'needs "records.path" or "action"'

    def _conflicts(self) -> Problems:
        if self.polling_period is not None and self.poll_ms is not None:
            yield "pollMs", 'says the same as "pollingPeriod"; give one of them'
        if self.method == "HEAD" and (self.action or self.records_path):
            yield "method", "cannot be HEAD, whose answer has no body"
        if self.body and (self.action or self.method != "POST"):
            yield "body", 'needs the "method" POST, and no "action"'
        if self.resume_reset == "NEWEST" and self.action:
            yield "resumeReset", "cannot be NEWEST: the action decides the start, so leave it out"
        elif self.resume_reset == "NEWEST" and not self.time:
            yield "resumeReset", 'can be NEWEST only with "time.path"'
        if self.after_last_page == "follow":
            if self.time:
                yield "afterLastPage", 'cannot be follow with "time.path", which asks afresh'
            if self.pagination and not self.pagination.recheck:
                yield "pagination.recheck", "is needed to follow numbered pages"
        if self.time and self.pagination and self.time.param == self.pagination.param:
            yield "time.param", 'must differ from "pagination.param"'
