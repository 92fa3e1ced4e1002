"""The settings that say how to get OAuth 2 tokens: from any server, or from Keycloak."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from headrace.config import Config, Problems, Secret, setting
from headrace.http.urls import url_problems

_CREDENTIALS = ("provider", "secret", "username", "password")
# The rest of an adapter's configuration is about checking the tokens of callers.
_ADAPTER_TRANSPORT = (
    "allow-any-hostname",
    "client-keystore",
    "disable-trust-manager",
    "proxy-url",
    "truststore",
)


@dataclass(eq=False, repr=False, kw_only=True)
class Grant:
    """What to ask of a token server."""

    token_url: str
    client_id: str
    client_secret: str | None
    form: dict[str, str]
    """The request's fields. A refresh token is replaced here when the server hands out another."""
    secret_in_form: bool = False
    token_field: Literal["access_token", "id_token"] = "access_token"
    ca_file: Path | None = None


class OAuth(Config):
    token_url: str = setting("Where OAuth 2 tokens come from.")
    client_id: str = setting("The client's id.")
    client_secret: Secret | None = setting("The client's secret.", default=None)
    client_auth: Literal["basic", "form"] = setting("How that secret is sent.", default="basic")
    username: str = setting("To log in as a user, and not as the client.", default="")
    password: Secret | None = setting("That user's password.", default=None)
    refresh_token: Secret | None = setting("To log in with a refresh token.", default=None)
    scope: str = setting("The scopes to ask for, between spaces.", default="")
    params: dict[str, str] = setting(
        "Further fields of the request, such as `audience`.",
        default={},
        secret_keys=r"(?i)assertion|secret|token|passw",
    )
    ca_file: Path | None = setting("The authorities to trust for the token server.", default=None)

    @cached_property
    def grant(self) -> Grant:
        form = _login_form(self.username, self.password, self.scope)
        if self.refresh_token:
            form |= {"grant_type": "refresh_token", "refresh_token": self.refresh_token}
        return Grant(
            token_url=self.token_url,
            client_id=self.client_id,
            client_secret=self.client_secret,
            form=form | self.params,
            secret_in_form=self.client_auth == "form",
            ca_file=self.ca_file,
        )

    def check(self) -> Problems:
        yield from url_problems("tokenUrl", self.token_url)
        if bool(self.username) != bool(self.password):
            yield "password", 'is needed with "username", and only then'
        if self.username and self.refresh_token:
            yield "refreshToken", 'is a second way to log in, beside "username"'


class Realm(Config):
    """A Keycloak realm, and a login to it."""

    adapter: Secret | None = setting(
        "A Keycloak adapter's configuration, as JSON. It can stand for the next four.",
        name="config",
        default=None,
    )
    auth_server_url: str = setting("The Keycloak server.", default="")
    realm: str = setting("The realm.", default="")
    resource: str = setting("The client's id.", default="")
    credential: dict[str, str] = setting(
        "The client's `secret`; a `username` and `password`, to log in as a user; `provider`.",
        default={},
        secret_keys=r"credential\.(?!(provider|username)$)",
    )
    id_token: bool = setting("Whether to use the ID token, not the access token.", default=False)

    @cached_property
    def grant(self) -> Grant:
        secret, user, password = (self.credential.get(name) for name in _CREDENTIALS[1:])
        if user and not password:  # a client without a secret of its own
            secret, password = None, secret
        realm = f"{self.auth_server_url}/realms/{quote(self.realm, safe='')}"
        return Grant(
            token_url=f"{realm}/protocol/openid-connect/token",
            client_id=self.resource,
            client_secret=secret,
            form=_login_form(user, password, "openid" * self.id_token),
            token_field="id_token" if self.id_token else "access_token",
        )

    def check(self) -> Problems:
        """Also fills in the other settings from `config`."""
        yield from super().check()
        if problems := list(self._adopt_adapter()):
            yield from problems
            return
        self.auth_server_url = self.auth_server_url.rstrip("/")
        if self.auth_server_url:
            yield from url_problems("authServerUrl", self.auth_server_url)
        needed = {
            "authServerUrl": self.auth_server_url,
            "realm": self.realm,
            "resource": self.resource,
            "credential.secret": self.credential.keys() & {"secret", "password"},
        }
        for name, given in needed.items():
            if not given:
                yield name, 'is required, unless "config" has it'
        for name in self.credential.keys() - _CREDENTIALS:
            yield f"credential.{name}", f"is not one of {', '.join(_CREDENTIALS)}"
        if self.credential.get("provider", "secret") != "secret":
            yield "credential.provider", "must be secret; give the client a secret in Keycloak"
        if "password" in self.credential and "username" not in self.credential:
            yield "credential.username", 'is needed with "credential.password"'

    def _adopt_adapter(self) -> Problems:
        try:
            adapter = json.loads(self.adapter or "{}")
            credentials = dict(adapter.get("credentials", {}))
        except ValueError, TypeError, AttributeError, RecursionError:
            yield "config", "must be a JSON object, such as Keycloak exports for a client"
            return
        for key in filter(adapter.get, _ADAPTER_TRANSPORT):
            yield "config", f'cannot set "{key}"; use the settings for TLS, or HTTPS_PROXY'
        problems: dict[str, str] = {}

        def either(name: str, given: str, adapted: Any) -> str:
            if not isinstance(adapted, str):
                problems["config"] = f'must have text for "{name}"'
                return given
            if given and adapted and given.rstrip("/") != adapted.rstrip("/"):
                problems[name] = 'is also given, with another value, in "config"'
            return adapted or given

        server = adapter.get("auth-server-url", adapter.get("authServerUrl", ""))
        self.auth_server_url = either("authServerUrl", self.auth_server_url, server)
        self.realm = either("realm", self.realm, adapter.get("realm", ""))
        self.resource = either("resource", self.resource, adapter.get("resource", ""))
        for key, adapted in credentials.items():
            if value := either(f"credential.{key}", self.credential.get(key, ""), adapted):
                self.credential[key] = value if key in ("provider", "username") else Secret(value)
        yield from problems.items()


class Keycloak(Realm):
    """Keycloak as another system's token server."""

    ca_file: Path | None = setting("The authorities to trust for Keycloak.", default=None)

    @cached_property
    def grant(self) -> Grant:
        grant = super().grant
        grant.ca_file = self.ca_file
        return grant


class TokenConfig(Config):
    """Gives a connector the settings `oauth.*` and `keycloak.*`."""

    oauth: OAuth | None = setting("For tokens from any OAuth 2 server.", default=None)
    keycloak: Keycloak | None = setting("For tokens from Keycloak.", default=None)

    @property
    def grant(self) -> Grant | None:
        server = self.oauth or self.keycloak
        return server.grant if server else None

    def check(self) -> Problems:
        yield from super().check()
        if self.oauth and self.keycloak:
            yield "keycloak.realm", 'is a second source of tokens, beside "oauth.tokenUrl"'


def _login_form(username: str | None, password: str | None, scope: str) -> dict[str, str]:
    form = {"grant_type": "password" if username else "client_credentials"}
    fields = {"username": username, "password": password, "scope": scope}
    return form | {name: value for name, value in fields.items() if value}
