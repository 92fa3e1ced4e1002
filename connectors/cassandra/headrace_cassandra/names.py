"""Names: which one a record means, and how CQL must spell it."""

from collections.abc import Collection

_SPACERS = str.maketrans("- ", "__")


def match_name(given: str, names: Collection[str]) -> str | None:
    """The exact name, or else the only one that differs just in case, `-`, space and `_`."""
    if given in names:
        return given
    loose = given.casefold().translate(_SPACERS)
    matches = [name for name in names if name.casefold().translate(_SPACERS) == loose]
    return matches[0] if len(matches) == 1 else None


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
