"""The settings of a connector that speaks HTTP, as classes for its config to inherit from."""

import re
from base64 import b64encode
from datetime import timedelta
from functools import cached_property
from pathlib import Path

from headrace.config import Config, Problems, Secret, setting
from headrace.http.grants import TokenConfig

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t\x20-\x7e]*")
_PUBLIC_HEADERS = r"(?i:accept.*|content-type|prefer|user-agent|.*version)"
_FRAMING_HEADERS = ("content-length", "transfer-encoding")


class Tls(Config):
    ca_file: Path | None = setting(
        "The authorities to trust, as a PEM file. By default, the system's.", default=None
    )
    cert_file: Path | None = setting("A client certificate, as a PEM file.", default=None)
    key_file: Path | None = setting("Its key, unless that is in the same file.", default=None)
    insecure_skip_verify: bool = setting("Whether to trust any certificate.", default=False)

    def check(self) -> Problems:
        if self.key_file and not self.cert_file:
            yield "certFile", 'is needed with "keyFile"'
        if self.ca_file and self.insecure_skip_verify:
            yield "caFile", 'has no effect with "insecureSkipVerify"'


class TransportConfig(Config):
    """How requests travel."""

    request_timeout: timedelta = setting(
        "How long a request and its whole answer may take.", default=timedelta(seconds=30)
    )
    request_retries: int = setting(
        "How often a failed request is repeated at once, before it counts as an outage.",
        default=2,
        minimum=0,
        maximum=10,
    )
    max_response_bytes: int = setting(
        "The size of the largest answer, once unpacked.",
        default=64 * 2**20,
        minimum=1024,
        maximum=2**30,
    )
    tls: Tls | None = setting("For https.", default=None)

    def check(self) -> Problems:
        yield from super().check()
        if not self.request_timeout:
            yield "requestTimeout", "must be more than 0"


class HttpConfig(TransportConfig, TokenConfig):
    """How requests travel, and every way to log in."""

    header_list: list[Secret] = setting(
        "Headers, each `Name:value`, between commas.", name="headers", default=[]
    )
    named_headers: dict[str, str] = setting(
        "A header by its name. The value may hold commas.",
        name="headers",
        default={},
        secret_keys=rf"^headers\.(?!{_PUBLIC_HEADERS}$)",
    )
    params: dict[str, str] = setting(
        "A query parameter by its name.",
        default={},
        secret_keys=r"(?i)^params\.(?!\$).*(key|token|secret|passw|sig|auth|code)",
    )
    username: str = setting("For a basic login.", default="")
    password: Secret | None = setting("For a basic login.", default=None)
    bearer_token: Secret | None = setting("A token that needs no renewal.", default=None)

    @cached_property
    def secret_params(self) -> dict[str, str]:
        """Those that the client adds to every request, so that no position needs to hold them."""
        return {name: value for name, value in self.params.items() if isinstance(value, Secret)}

    @cached_property
    def headers(self) -> dict[str, str]:
        """The user's headers and a fixed login, by name in lower case."""
        headers: dict[str, str] = {}
        for _, name, value in self._given_headers():
            if not re.fullmatch(_PUBLIC_HEADERS, name):
                Secret(value.rpartition(" ")[2])  # without a scheme, as a server would echo it
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        if self.username:
            login = b64encode(f"{self.username}:{self.password or ''}".encode()).decode()
            headers["authorization"] = f"Basic {Secret(login)}"
        if self.bearer_token:
            headers["authorization"] = f"Bearer {Secret(self.bearer_token.strip())}"
        return headers

    def _given_headers(self) -> list[tuple[str, str, str]]:
        """Each with the setting that it comes from."""
        listed = (item.partition(":") for item in self.header_list)
        given = [("headers", name if colon else "", value) for name, colon, value in listed]
        given += [(f"headers.{name}", name, value) for name, value in self.named_headers.items()]
        return [(setting, name.strip().lower(), value.strip()) for setting, name, value in given]

    def check(self) -> Problems:
        yield from super().check()
        logins = []
        for source, name, value in self._given_headers():
            if not _HEADER_NAME.fullmatch(name):
                yield source, 'needs Name:value pairs; a value with a comma goes in "headers.Name"'
            elif not _HEADER_VALUE.fullmatch(value):
                yield source, "must be one line of ASCII"
            elif name in _FRAMING_HEADERS:
                yield source, f"cannot set {name}, which follows from each request"
            elif name == "authorization":
                logins.append(source)
        if self.bearer_token and not _HEADER_VALUE.fullmatch(self.bearer_token.strip()):
            yield "bearerToken", "must be one line of ASCII"
        if self.password and not self.username:
            yield "username", 'is needed with "password"'
        if ":" in self.username:
            yield "username", "cannot hold a colon in a basic login"
        others = {
            "username": self.username,
            "bearerToken": self.bearer_token,
            "oauth.tokenUrl" if self.oauth else "keycloak.realm": self.grant,
        }
        logins += [name for name, given in others.items() if given]
        if len(logins) > 1:
            yield logins[1], f'is a second way to log in, beside "{logins[0]}"'
