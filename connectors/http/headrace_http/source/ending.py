"""Tells a list of one page from a list whose next page is looked for in the wrong place."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from headrace import Fatal
from headrace.folder import Note
from headrace.http.response import Response
from headrace_http.source.config import Pagination
from headrace_http.source.paths import JsonPath

_DESCRIBES_THE_PAGE = re.compile(
    r"(?i)(count|total|size|limit|context)$|^(total.*|status|kind|object|type|took|self)$"
)
_SAYS_MORE = re.compile(r"(?i)more|next")
_MOST_SHOWN = 5


class Ending:
    """Many APIs leave the cursor out on the last page. That counts once one has been seen."""

    def __init__(self, pagination: Pagination, records: JsonPath, folder: Path) -> None:
        self._pagination, self._records = pagination, records
        self._note, self._place = Note(folder, "pagination"), {"path": pagination.path}

    @cached_property
    def _is_proven(self) -> bool:
        return not self._pagination.verify or self._note.load() == self._place

    def prove(self) -> None:
        """An answer has something at the place."""
        if not self._is_proven:
            self._note.save(self._place)
            self._is_proven = True

    def check(self, response: Response, answer: Any, *, is_among_items: bool) -> None:
        """For an answer with nothing at the place. Raises Fatal if the list may go on."""
        if self._is_proven:
            return
        others = ["the header Link"] if response.link("next") else []
        others += ["items"] * is_among_items + list(self._candidates(answer, []))
        if others:
            kind, path = self._pagination.kind, self._pagination.path
            raise Fatal(
                f"no answer has had a {kind} {f'at {path}' if path else 'in the header Link'}, "
                f"but one has {', '.join(others[:_MOST_SHOWN])}. Check "
                '"pagination.path"; if the list has just one page now, switch off '
                '"pagination.verify"'
            )

    def _candidates(self, value: Any, steps: list[Any]) -> Iterator[str]:
        """The places outside the list that could lead on."""
        if steps == self._records.steps:
            return
        if isinstance(value, dict | list):
            for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
                yield from self._candidates(inner, [*steps, step])
        elif steps and value and self._could_lead_on(str(steps[-1]), value):
            yield ".".join(map(str, steps))

    def _could_lead_on(self, name: str, value: Any) -> bool:
        if value is True:
            return bool(_SAYS_MORE.search(name))
        is_link = isinstance(value, str) and ("/" in value or "?" in value)
        fits = is_link or self._pagination.kind == "cursor"
        return fits and not _DESCRIBES_THE_PAGE.search(name)
