"""Taking addresses apart and putting them together."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote_plus, urlencode, urlsplit

from headrace.config import Problems

_PORTS = {"http": 80, "https": 443}
# Each part ends where every parser ends it, so that the origin checked is the origin called.
_URL = re.compile(r"(https?://[^/?#\\@\s]+)((?:[/?][^#]*)?)(?:#.*)?", re.IGNORECASE | re.DOTALL)


class Origin(NamedTuple):
    """A server. It is all that messages show of an address, whose rest may hold a secret."""

    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}" + f":{self.port}" * (self.port != _PORTS[self.scheme])


def split(url: str) -> tuple[Origin, str]:
    """The server, and what to ask of it. Raises ValueError."""
    if not (match := _URL.fullmatch(url)):
        raise ValueError("must start with http:// or https:// and a host, and hold no login")
    return _origin(match[1]), "/" + match[2].removeprefix("/")


@lru_cache(maxsize=64)
def _origin(text: str) -> Origin:
    try:
        parts = urlsplit(text)
        host = (parts.hostname or "").encode("idna").decode()
        port = _PORTS[parts.scheme] if parts.port is None else parts.port
    except ValueError:
        host, port = "", 0
    if not (port and re.fullmatch(r"[\w.:%-]+", host)):
        raise ValueError("has no valid host and port")
    return Origin(parts.scheme, host, port)


def url_problems(name: str, url: str) -> Problems:
    """For the `check` of a config whose setting `name` is an address."""
    try:
        split(url)
    except ValueError as error:
        yield name, str(error)


def with_query(url: str, parameters: Mapping[str, str]) -> str:
    """Sets parameters, in place of any of the same name. The rest keeps its spelling."""
    if not parameters:
        return url
    path, _, query = url.partition("#")[0].partition("?")
    kept = [p for p in query.split("&") if p and unquote_plus(p.split("=")[0]) not in parameters]
    return f"{path}?" + "&".join([*kept, urlencode(parameters, safe="$", quote_via=quote)])
