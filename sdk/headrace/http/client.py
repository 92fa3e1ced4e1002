"""Requests with a login, redirects and retries."""

import time
from collections.abc import Mapping
from typing import Any, Protocol, Self

from headrace.backoff import Backoff
from headrace.errors import Fatal, Retry
from headrace.http.config import TransportConfig
from headrace.http.response import Response
from headrace.http.transport import TimedOut, Transport
from headrace.http.urls import split, with_query, without_query
from headrace.secrets import mask
from headrace.values import to_json
from headrace.version import __version__

_HEADERS = {"user-agent": f"headrace/{__version__}", "accept-encoding": "gzip"}
_PASSING = frozenset({408, 425, 429, *range(500, 600)} - {501, 505})
# These pass only if they come with Retry-After. Some rate limits answer 403.
_MAYBE_PASSING = frozenset({403, 413})
_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_MOST_REDIRECTS = 10
# A longer wait is left to the SDK, which can be stopped during it.
_LONGEST_PAUSE = 1.0


class Tokens(Protocol):
    def token(self) -> str: ...

    def discard(self, token: str) -> None: ...


class Client:
    """Talks to the server of `url`. Threads may share it.

    `headers`, `params`, tokens and a client certificate go to that origin and to no other,
    wherever a redirect or a link leads.
    """

    def __init__(
        self,
        url: str,
        config: TransportConfig,
        *,
        headers: Mapping[str, str] | None = None,
        params: Mapping[str, str] | None = None,
        tokens: Tokens | None = None,
        connections: int = 1,
    ) -> None:
        self.origin = split(url)[0]
        self._headers = {name.lower(): value for name, value in (headers or {}).items()}
        self._params, self._tokens = params or {}, tokens
        self._retries = config.request_retries
        self.received = 0
        """The bytes of all answers so far."""
        self._transport = Transport(self.origin, config, connections)
        self._resume_at = 0.0

    def request(
        self,
        method: str,
        url: str,
        *,
        params: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        json: Any = None,
    ) -> Response:
        """Raises Retry for an outage, and returns any other answer: see `Response.require_ok`.

        A request whose answer was lost is sent again, whatever its method. `headers` have names in
        lower case, go to any origin, and yield to the client's own.
        """
        headers = {**_HEADERS, **(headers or {})}
        if json is not None:
            body = to_json(json)
            headers.setdefault("content-type", "application/json")
        url = with_query(url, params or {})
        backoff = Backoff(0.05, _LONGEST_PAUSE)
        for _ in range(self._retries):
            try:
                return self._attempt(method, url, headers, body)
            except Retry as outage:
                if isinstance(outage, TimedOut) or (outage.after or 0) > _LONGEST_PAUSE:
                    raise
                time.sleep(outage.after or backoff.next())
        return self._attempt(method, url, headers, body)

    def is_home(self, url: str) -> bool:
        return split(url)[0] == self.origin

    def without_params(self, link: str) -> str:
        """The link without the client's `params`, which a server may have copied into it."""
        return without_query(link, self._params) if self._params else link

    def credentials(self) -> dict[str, str]:
        """Those that the next request will have, by name and without a scheme."""
        named = {name: value.rpartition(" ")[2] for name, value in self._headers.items()}
        named |= {f"params.{name}": value for name, value in self._params.items()}
        if self._tokens:
            named["authorization"] = self._tokens.token()
        return {name: value for name, value in named.items() if mask(value) != value}

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _attempt(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None
    ) -> Response:
        # What the server asked of one thread holds for all.
        if (wait := self._resume_at - time.monotonic()) > _LONGEST_PAUSE:
            raise Retry(f"{self.origin} has asked for a pause", after=wait)
        if wait > 0:
            time.sleep(wait)
        for _ in range(_MOST_REDIRECTS + 1):
            response = self._send(method, url, headers, body)
            self.received += len(response.body)
            if response.status in _PASSING or (
                response.status in _MAYBE_PASSING and response.retry_after
            ):
                if after := response.retry_after:
                    self._resume_at = max(self._resume_at, time.monotonic() + after)
                raise Retry(str(response), after=after or None)
            if not (target := self._redirect(response, body)):
                return response
            url = target
        raise Fatal(f"{self.origin} redirects more than {_MOST_REDIRECTS} times in a row")

    def _redirect(self, response: Response, body: bytes | None) -> str | None:
        if response.status not in _REDIRECTS or "location" not in response.headers:
            return None
        target = response.resolve(response.headers["location"])
        if response.method in ("GET", "HEAD") and not body:
            return target
        # Browsers go on with a GET, whose success would pass for that of the write.
        keeps_method = response.status in (307, 308)
        return target if keeps_method and self.is_home(target) else None

    def _send(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None
    ) -> Response:
        if (origin := split(url)[0]) != self.origin:
            if (self.origin.scheme, origin.scheme) == ("https", "http"):
                raise Fatal(f"{self.origin} leads to {origin}, which is not encrypted")
            return self._transport.exchange(method, self.without_params(url), headers, body)
        own, url = {**headers, **self._headers}, with_query(url, self._params, replace=False)
        if not self._tokens:
            return self._transport.exchange(method, url, own, body)
        for _ in range(2):  # a token can be revoked before its time
            token = self._tokens.token()
            own["authorization"] = f"Bearer {token}"
            response = self._transport.exchange(method, url, own, body)
            if response.status != 401:
                break
            self._tokens.discard(token)
        return response
