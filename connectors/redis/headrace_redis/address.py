"""Where a server is, as the setting `uri` spells it."""

import re
from typing import NamedTuple, Self
from urllib.parse import unquote

PORT, SENTINEL_PORT = 6379, 26379

_URI = re.compile(
    r"(?P<scheme>rediss?)://(?:(?P<user>[^:@/]*)(?::(?P<password>[^@/]*))?@)?"
    r"(?P<hosts>[^@/]+)(?:/(?P<database>[0-9]{0,9}))?"
)
_HOST = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+))(?::([0-9]{1,5}))?")
_ADVICE = (
    "must be like redis://user:password@host:6379/0, or rediss:// for TLS, with no options "
    "and with the signs in a password percent-encoded"
)


class Address(NamedTuple):
    hosts: list[tuple[str, int]]
    database: int = 0
    username: str = ""
    password: str = ""
    tls: bool = False

    @classmethod
    def parse(cls, uri: str, usual_port: int) -> Self:
        """Raises ValueError with words that quote no part of the text."""
        if not (parts := _URI.fullmatch(uri.strip())):
            raise ValueError(_ADVICE)
        hosts = []
        for text in parts["hosts"].split(","):
            host = _HOST.fullmatch(text)
            if not host or not 0 < (port := int(host[3] or usual_port)) < 2**16:
                raise ValueError(_ADVICE)
            hosts.append((host[1] or host[2], port))
        login = unquote(parts["user"] or ""), unquote(parts["password"] or "")
        return cls(hosts, int(parts["database"] or 0), *login, parts["scheme"] == "rediss")
