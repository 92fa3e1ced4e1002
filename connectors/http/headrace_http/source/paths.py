"""Paths into JSON, such as `$.data.items`, `links[0].href` or `["odata.next"]`."""

import contextlib
import re
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, Final

from headrace import Problems, Rows
from headrace.values import from_json

MISSING: Final = object()

_STEP = re.compile(r"""\.([^.\[\]*]+)|\[(-?[0-9]{1,9}|"(?:[^"\\]|\\.)*")\]|\['([^']*)'\]""")


class JsonPath:
    def __init__(self, text: str) -> None:
        """Raises ValueError."""
        self.text = text
        rest = (
            re.sub(r"^\$(?=$|[.\[])", "", text) if re.match(r"\$($|[.\[])|\[", text) else f".{text}"
        )
        if _STEP.sub("", rest):
            raise ValueError
        self.steps: list[Any] = [
            from_json(spelled) if spelled else plain or quoted
            for plain, spelled, quoted in _STEP.findall(rest)
        ]

    @property
    def name(self) -> str:
        return str(self.steps[-1]) if self.steps else self.text

    def find(self, value: Any) -> Any:
        """MISSING if nothing is there."""
        for step in self.steps:
            if not isinstance(value, dict if isinstance(step, str) else list):
                return MISSING
            try:
                value = value[step]
            except LookupError:
                return MISSING
        return value

    def find_each(self, values: Sequence[Any]) -> Sequence[Any]:
        if len(self.steps) == 1 and isinstance(self.steps[0], str):
            if isinstance(values, Rows) and self.steps[0] in values.columns:
                return values.columns[self.steps[0]]
            with contextlib.suppress(KeyError, TypeError):
                return list(map(itemgetter(self.steps[0]), values))
        return list(map(self.find, values))


def path_problems(name: str, text: str) -> Problems:
    try:
        JsonPath(text or "$")
    except ValueError:
        yield name, 'must be a path without wildcards, such as data.items, rows[0] or ["a.b"]'
