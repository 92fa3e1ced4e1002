"""What is said about systems, wherever it is said: flat `systems.<name>.*` keys."""

import logging
import re
from collections.abc import Iterator, Mapping
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from headrace_host.errors import InvalidPipeline

log = logging.getLogger("headrace")

PLUGIN, START = "samza.factory", "samza.offset.default"
DEFAULTS, STREAMS = "default.stream.", "streams."
STARTS = ("oldest", "upcoming")
SYSTEM_NAME = re.compile(r"[\w-]{1,100}", re.ASCII)
NAME_RULE = "a system's name is up to 100 letters, digits, hyphens and underscores"

_KEY = re.compile(rf"(?:systems|rierino\.system)\.({SYSTEM_NAME.pattern})\.(.+)", re.ASCII)
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class Rank(IntEnum):
    """Of two values for the same key, the one with the higher rank counts."""

    DESCRIPTOR = 0
    PIPELINE_FILE = 1
    PROPERTIES = 2
    OVERRIDE = 3


class Entry(NamedTuple):
    system: str
    key: str
    """What follows `systems.<name>.`."""
    text: str
    origin: str
    rank: Rank
    stream: str = ""
    """The stream in the key, where that is known for certain."""
    order: int = 0
    """Decides within a rank, as between two files."""

    def __repr__(self) -> str:
        return f"<systems.{self.system}.{self.key}, from {self.origin}>"  # it may be a secret


def from_mapping(values: Mapping[str, str], origin: str, rank: Rank) -> Iterator[Entry]:
    for key, text in values.items():
        if not (match := _KEY.fullmatch(key.strip())):
            raise InvalidPipeline(f'{origin}: "{key}" is not of the form systems.<name>.<setting>')
        if _SURROGATE.search(key + text):
            raise InvalidPipeline(f"{origin}: a setting is not valid Unicode")
        yield Entry(match[1], match[2], text, origin, rank)


def from_properties(file: Path, content: bytes) -> list[Entry]:
    """Keys outside `systems.` are those of Samza's own runtime."""
    import javaproperties  # few pipelines need it

    try:
        elements = list(javaproperties.parse(content.decode("utf-8-sig")))
    except ValueError as error:
        problem = "is not UTF-8 text" if isinstance(error, UnicodeError) else r"has a bad \u escape"
        raise InvalidPipeline(f"{file}: {problem}") from None
    entries: list[Entry] = []
    line, foreign = 1, []
    for element in elements:
        origin, line = f"{file}:{line}", line + len(element.source.splitlines())
        if not isinstance(element, javaproperties.KeyValue):
            continue
        if element.key.strip().lower().startswith(("system", "rierino.system")):
            entries += from_mapping({element.key: element.value}, origin, Rank.PROPERTIES)
        else:
            foreign.append(origin)
    if foreign and not entries:
        raise InvalidPipeline(f"{file}: no key is of the form systems.<name>.<setting>")
    for origin in foreign:  # without the key, which may be the rest of a secret on the line above
        log.warning("%s: this line has no effect: only systems.* is read", origin)
    return entries
