"""OAuth 2 tokens, renewed before they expire."""

import math
import re
import threading
import time
from base64 import b64encode
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from headrace.errors import Fatal
from headrace.http.client import Client
from headrace.http.config import HttpConfig, Tls, TransportConfig
from headrace.http.grants import Grant
from headrace.http.response import Response
from headrace.http.urls import split
from headrace.secrets import Secret, forget

_ASSUMED_LIFETIME = 300.0
_LONGEST_MARGIN = 60.0
_MASKED_TOKENS = 16


class Token(NamedTuple):
    text: Secret
    expires_at: float
    """In Unix seconds."""
    renew_at: float


class TokenSource:
    """Gets a token when one is first needed, and whenever that nears its end.

    Threads may share it, and it holds no connection. It raises Retry when the token server is
    away, and Fatal when that refuses the login.
    """

    def __init__(self, grant: Grant, transport: TransportConfig | None = None) -> None:
        transport = transport or TransportConfig()
        tls = transport.tls
        if grant.ca_file:
            tls = replace(tls or Tls(), ca_file=grant.ca_file, insecure_skip_verify=False)
        self._transport = TransportConfig(
            request_timeout=transport.request_timeout,
            request_retries=transport.request_retries,
            max_response_bytes=2**20,
            tls=tls,
        )
        self._grant = grant
        self._lock = threading.Lock()
        self._token: Token | None = None
        self._refresh_token: str | None = None
        self._masked: deque[Secret] = deque()

    def current(self) -> Token:
        with self._lock:
            if not self._token or time.time() >= self._token.renew_at:
                self._token = self._renew()
            return self._token

    def token(self) -> str:
        return self.current().text

    def discard(self, token: str) -> None:
        """For a token that a server has refused."""
        with self._lock:
            if self._token and self._token.text == token:
                self._token = None

    def _renew(self) -> Token:
        asked_at, response = time.time(), None
        if refresh_token := self._refresh_token:
            response = self._ask({"grant_type": "refresh_token", "refresh_token": refresh_token})
        # A refresh token expires too, and need not bring an ID token.
        if not response or not response.ok or self._grant.token_field not in _fields(response):
            self._refresh_token, response = None, self._ask(self._grant.form)
        if not response.ok:
            raise Fatal(f"the token server refused the client {self._grant.client_id}: {response}")
        fields = _fields(response)
        text = fields.get(self._grant.token_field)
        if not isinstance(text, str) or not re.fullmatch(r"[!-~]+", text):
            server = split(response.url)[0]
            raise Fatal(f"the answer of the token server {server} has no {self._grant.token_field}")
        if isinstance(following := fields.get("refresh_token"), str) and following:
            if "refresh_token" in self._grant.form:
                self._grant.form["refresh_token"] = self._secret(following)
            else:
                self._refresh_token = self._secret(following)
        lifetime = _lifetime(fields.get("expires_in"))
        end = asked_at + lifetime
        return Token(self._secret(text), end, end - min(lifetime / 4, _LONGEST_MARGIN))

    def _ask(self, form: Mapping[str, str]) -> Response:
        grant = self._grant
        headers = {
            "accept": "application/json",
            "content-type": "application/x-www-form-urlencoded",
        }
        if grant.client_secret and not grant.secret_in_form:
            login = f"{quote(grant.client_id, safe='')}:{quote(grant.client_secret, safe='')}"
            headers["authorization"] = f"Basic {Secret(b64encode(login.encode()).decode())}"
        else:
            secret = {"client_secret": grant.client_secret} if grant.client_secret else {}
            form = {**form, "client_id": grant.client_id, **secret}
        with Client(grant.token_url, self._transport, headers=headers) as client:
            return client.request("POST", grant.token_url, body=urlencode(form).encode())

    def _secret(self, text: str) -> Secret:
        """Only the latest tokens stay masked, or they would pile up for as long as a run lasts."""
        self._masked.append(secret := Secret(text))
        if len(self._masked) > _MASKED_TOKENS:
            oldest = self._masked.popleft()
            if oldest not in (*self._masked, self._refresh_token, *self._grant.form.values()):
                forget(oldest)
        return secret


_sources: dict[Grant, TokenSource] = {}


def logged_in(url: str, config: HttpConfig, *, connections: int = 1) -> Client:
    """A client for the server of `url`, with the headers and the login of the settings.

    Its token outlasts it, so that an outage does not cost a login for each attempt.
    """
    if (grant := config.grant) and grant not in _sources:
        _sources[grant] = TokenSource(grant, config)
    return Client(
        url,
        config,
        headers=config.headers,
        params=config.secret_params,
        tokens=_sources[grant] if grant else None,
        connections=connections,
    )


def _fields(response: Response) -> dict[str, Any]:
    """Nothing of an answer that cannot be read is shown, since it may hold a token."""
    try:
        fields = response.json()
    except Fatal:
        return {}
    return fields if isinstance(fields, dict) else {}


def _lifetime(expires_in: Any) -> float:
    try:
        seconds = float(expires_in)  # some servers send text
    except TypeError, ValueError, OverflowError:
        return _ASSUMED_LIFETIME
    return seconds if 0 < seconds < math.inf else _ASSUMED_LIFETIME
