"""Help with misspelled names."""

from collections.abc import Iterable


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.7) -> str:
    """A clause to append to an error message, or nothing if no known name is close."""
    from difflib import get_close_matches  # only errors pay for the import

    by_folded = {name.casefold(): name for name in known}
    matches = get_close_matches(word.casefold(), by_folded, n=1, cutoff=cutoff)
    return f'; did you mean "{by_folded[matches[0]]}"?' if matches else ""
