"""Text that must not be shown."""

import contextlib
from typing import Self
from urllib.parse import quote, unquote, urlsplit

# Masking anything shorter would garble messages, and give it away by doing so.
_SHORTEST = 4

_known: list[str] = []


class Secret(str):
    """Once made, it is masked in the plugin's logs, prints and errors."""

    __slots__ = ()

    def __new__(cls, text: str) -> Self:
        _known[:] = sorted({*_known, *_spellings(text)}, key=len, reverse=True)
        return super().__new__(cls, text)

    def __repr__(self) -> str:
        return "'***'"


def _spellings(text: str) -> set[str]:
    spellings = {text, quote(text, safe=""), str.__repr__(text)[1:-1]}
    with contextlib.suppress(ValueError):
        password = urlsplit(text).password or ""
        spellings |= {password, unquote(password)}
    return {str(spelling) for spelling in spellings if len(spelling) >= _SHORTEST}


def forget(secret: Secret) -> None:
    """Stops masking a secret that has expired."""
    _known[:] = sorted({*_known} - _spellings(secret), key=len, reverse=True)


def mask(text: str) -> str:
    """The text without secrets, and fit to be encoded."""
    for secret in _known:
        text = text.replace(secret, "***")
    return text.encode(errors="backslashreplace").decode()
