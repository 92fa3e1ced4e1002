"""Names: which one a record means, and how a statement must spell it."""

from collections.abc import Collection, Iterable
from functools import lru_cache

from headrace.changes import BadRecord

_SPACERS = str.maketrans("- ", "__")


def match_name(given: str, names: Collection[str]) -> str | None:
    """The exact name, or else the only one that differs just in case, `-`, space and `_`."""
    if given in names:
        return given
    loose = given.casefold().translate(_SPACERS)
    matches = [name for name in names if name.casefold().translate(_SPACERS) == loose]
    return matches[0] if len(matches) == 1 else None


@lru_cache(4096)
def quote(name: str) -> str:
    if "\0" in name:
        raise BadRecord(f"the name {name!r} holds a NUL character, which a statement cannot take")
    return '"' + name.replace('"', '""') + '"'


def quote_all(names: Iterable[str]) -> str:
    return ", ".join(map(quote, names))
