"""The settings."""

import re
from functools import cached_property
from typing import ClassVar
from urllib.parse import unquote

from headrace import Problems, setting
from headrace.cdc import ChangeConfig
from headrace.http import HttpConfig, url_problems
from headrace.http.urls import below, with_query


class ODataConfig(HttpConfig, ChangeConfig):
    stream_setting: ClassVar = "path"
    start_settings: ClassVar = {"snapshot": ("true", "false")}
    usual_poll_ms: ClassVar[int] = 1000

    url: str = setting("The root of the service.")
    path: str = setting("The entity set, and maybe a query: `Orders?$select=ID,Total`.")
    snapshot: bool = setting(
        "Whether the entities that are there already come first.", default=True
    )
    track_changes: bool = setting("Whether to go on after them, by delta links.", default=True)
    page_size: int = setting("The most entities to ask for at once.", default=1000, minimum=1)
    key_fields: list[str] = setting(
        "The key's properties. By default, those that `$metadata` names.", default=[]
    )
    collection: str = setting("The records' collection. By default, the entity set.", default="")

    @property
    def takes_snapshot(self) -> bool:
        return self.snapshot

    @property
    def first_url(self) -> str:
        return with_query(below(self.url, self.path), self.params)

    @cached_property
    def headers(self) -> dict[str, str]:
        given = super().headers
        own = [f"odata.maxpagesize={self.page_size}", "odata.track-changes" * self.track_changes]
        return given | {"prefer": ", ".join(filter(None, [given.get("prefer"), *own]))}

    @property
    def segments(self) -> list[str]:
        """Of the path, without the keys and arguments in it."""
        bare = re.sub(r"\((?:'[^']*'|[^')])*\)", "", unquote(self.path.partition("?")[0]))
        return list(filter(None, bare.split("/")))

    def check(self) -> Problems:
        yield from super().check()
        yield from url_problems("url", self.url)
        if not self.segments or "://" in self.path.partition("?")[0]:
            yield "path", 'must name an entity set below "url"'
        if self.track_changes and re.search(r"(?i)[?&]\$?expand=", unquote(self.first_url)):
            yield "path", "cannot expand while changes are tracked; give each set its own source"
        if not (self.snapshot or self.track_changes):
            yield "snapshot", 'must be true when "trackChanges" is not, or nothing is read'
        if self.resume_reset == "OLDEST" and not self.snapshot:
            yield "resumeReset", 'cannot be OLDEST: what precedes a delta link is the "snapshot"'
