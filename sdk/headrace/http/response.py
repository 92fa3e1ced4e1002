"""An answer, read whole."""

import re
import time
from codecs import BOM_UTF8
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Self
from urllib.parse import urljoin

from headrace.errors import Fatal
from headrace.http.urls import split
from headrace.secrets import mask
from headrace.values import from_json

_LONGEST_WAIT = 3600.0
_LINK = re.compile(r'<([^>]*)>((?:[^,"<]|"(?:[^"\\]|\\.)*")*)')
_LINK_PARAMETER = re.compile(r';\s*([^\s;=]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s;]*))')


@dataclass(slots=True, repr=False)
class Response:
    method: str
    url: str
    """Where the answer came from, after redirects."""
    status: int
    headers: Mapping[str, str]
    """Names are matched in any case."""
    body: bytes

    def __str__(self) -> str:
        """For messages."""
        said = " ".join(mask(self.body[:16384].decode(errors="replace")).split())[:300]
        summary = f"{split(self.url)[0]} answered a {self.method} with status {self.status}"
        return f"{summary}: {said}" if said else summary

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def require_ok(self) -> Self:
        if not self.ok:
            raise self.error()
        return self

    def error(self) -> Fatal:
        return Fatal(str(self) + " (check the login and its rights)" * (self.status in (401, 403)))

    def json(self) -> Any:
        """Numbers keep their digits."""
        try:
            return from_json(self.body.removeprefix(BOM_UTF8))
        except ValueError as error:
            raise Fatal(f"an answer is not JSON ({error}): {self}") from None

    def resolve(self, link: str, base: str | None = None) -> str:
        """The whole address of a link in this answer."""
        try:
            is_whole = link.startswith(("http://", "https://"))
            url = link if is_whole else urljoin(base or self.url, link)
            split(url)
        except ValueError:
            raise Fatal(f"{split(self.url)[0]} gave a link that is no HTTP address") from None
        return url

    def link(self, relation: str) -> str | None:
        """From the header Link."""
        for target, parameters in _LINK.findall(self.headers.get("link", "")):
            for name, quoted, bare in _LINK_PARAMETER.findall(parameters):
                if name.lower() == "rel" and relation in (quoted or bare).lower().split():
                    return self.resolve(target)
        return None

    @property
    def retry_after(self) -> float | None:
        """The seconds that the server asks for, up to an hour."""
        text = self.headers.get("retry-after", "").strip()
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
            return min(float(text), _LONGEST_WAIT)
        if (then := _moment(text)) is None:
            return None
        return min(max(then - self.sent_at, 0), _LONGEST_WAIT)

    @property
    def sent_at(self) -> float:
        """In Unix seconds, by the server's clock if it tells the time."""
        return _moment(self.headers.get("date", "")) or time.time()


def _moment(text: str) -> float | None:
    try:
        return mktime_tz(parts) if (parts := parsedate_tz(text)) else None
    except ValueError, OverflowError:
        return None
