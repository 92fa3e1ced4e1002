"""Taking addresses apart and putting them together."""

import re
from collections.abc import Callable, Mapping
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


def with_query(url: str, parameters: Mapping[str, str], *, replace: bool = True) -> str:
    """Adds parameters, or replaces those of the same name. The rest keeps its spelling."""
    if not parameters:
        return url
    path, pairs = _query(url)
    if replace:
        pairs = [pair for pair in pairs if _decoded(pair)[0] not in parameters]
    present = {_decoded(pair)[0] for pair in pairs}
    added = (item for item in parameters.items() if item[0] not in present)
    pairs += (urlencode([item], safe="$", quote_via=quote) for item in added)
    return f"{path}?{'&'.join(pairs)}"


def without_query(url: str, parameters: Mapping[str, str]) -> str:
    """Removes the parameters that have these very values."""
    path, pairs = _query(url)
    kept = [pair for pair in pairs if _decoded(pair) not in parameters.items()]
    return url if kept == pairs else path + "?" * bool(kept) + "&".join(kept)


def with_values(url: str, change: Callable[[str, str], str]) -> str:
    """`change` gets each parameter, and each part of the path without a name, as it is spelled."""
    address, mark, query = url.partition("#")[0].partition("?")
    parts = address.split("/")
    parts[3:] = (change("", part) for part in parts[3:])
    pairs = (pair.partition("=") for pair in query.split("&"))
    query = "&".join(name + equals + change(name, value) for name, equals, value in pairs)
    return "/".join(parts) + mark + query


def below(url: str, path: str) -> str:
    """Appends to the address a path, which may have a query of its own."""
    (base, first), (rest, second) = _query(url), _query(path)
    query = "&".join(first + second)
    return f"{base.rstrip('/')}/{rest.lstrip('/')}" + "?" * bool(query) + query


def _query(url: str) -> tuple[str, list[str]]:
    path, _, query = url.partition("#")[0].partition("?")
    return path, list(filter(None, query.split("&")))


def _decoded(pair: str) -> tuple[str, str]:
    name, _, value = pair.partition("=")
    return unquote_plus(name), unquote_plus(value)
