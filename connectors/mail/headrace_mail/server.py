"""The settings that say how to reach a mail server, under the names that Jakarta Mail uses."""

import re
from collections.abc import Mapping
from typing import ClassVar, Literal, Self

from headrace import Config, Problems, Secret, setting
from headrace.http import Tls, TokenConfig

Mechanism = Literal["PLAIN", "LOGIN", "XOAUTH2"]
MECHANISMS: tuple[Mechanism, ...] = ("PLAIN", "LOGIN", "XOAUTH2")

_MECHANISMS = 'name the ways to log in in "auth.mechanisms": PLAIN, LOGIN or XOAUTH2'
_NO_PROXY = "the connection is always direct; name a relay as the host"
JAKARTA_ADVICE = {
    "mail.pop3*": "use IMAP, since POP3 has no UIDs that rise",
    "mail.*[sS]ocketFactory*": 'set "ssl.enable", and give certificates in the "tls." settings',
    "mail.*.ssl.ciphersuites": "the ciphers are those of Python and OpenSSL, so leave it out",
    "mail.*.sasl.*": _MECHANISMS,
    "mail.*.auth.*": _MECHANISMS,
    "mail.*.proxy.*": _NO_PROXY,
    "mail.*.socks.*": _NO_PROXY,
    "mail.*.writetimeout": '"timeout" counts for writes too',
    "mail.*fetch*": "messages are fetched whole, in batches that size themselves",
    "mail.*.connectionpool*": "there is one connection, so leave it out",
    "mail.mime.*": "mail is read leniently and written in UTF-8, so leave it out",
    "mail.debug*": "the conversation holds secrets, and is never logged, so leave it out",
    "oauth.*": 'after "oauth." or "mail.rierino." come tokenUrl, clientId, clientSecret, '
    "clientAuth, username, password, refreshToken, scope, params.* and caFile",
    "mail.*": "it is none of the Jakarta Mail settings in the README, so leave it out",
}


class Server(Config):
    host: str = setting("The server. `mail.host` is another name for this setting.")
    port: int | None = setting(
        "By default, the protocol's usual one.", default=None, minimum=1, maximum=65535
    )
    user: str = setting("Who logs in. Also `mail.user`.", default="")
    password: Secret | None = setting(
        "Their password; for XOAUTH2, a token that needs no renewal. Also `mail.password`.",
        default=None,
    )
    auth: bool | None = setting("Whether to log in. By default, if there is a user.", default=None)
    mechanism_names: str = setting(
        "Those to try, between spaces: PLAIN, LOGIN, XOAUTH2. By default, what fits the login.",
        name="auth.mechanisms",
        default="",
    )
    ssl: bool | None = setting(
        "Whether to begin with TLS. By default, on the ports 993 and 465.",
        name="ssl.enable",
        default=None,
    )
    starttls: bool | None = setting(
        "Otherwise: whether to switch to TLS. By default, yes.",
        name="starttls.enable",
        default=None,
    )
    starttls_required: bool | None = setting(
        "Whether to stop if the server does not offer that. By default, yes.",
        name="starttls.required",
        default=None,
    )
    trusted_hosts: str = setting(
        "Hosts whose certificates are not checked, between spaces, or `*`.",
        name="ssl.trust",
        default="",
    )
    checks_name: bool = setting(
        "Whether the certificate must name the host.", name="ssl.checkserveridentity", default=True
    )
    tls_versions: str = setting(
        "The versions of TLS to allow.", name="ssl.protocols", default="TLSv1.2 TLSv1.3"
    )
    connect_ms: int = setting(
        "Milliseconds to wait for a connection.",
        name="connectiontimeout",
        default=30_000,
        minimum=1,
        maximum=3_600_000,
    )
    timeout_ms: int = setting(
        "Milliseconds to wait for each answer.",
        name="timeout",
        default=60_000,
        minimum=1,
        maximum=3_600_000,
    )

    @property
    def mechanisms(self) -> list[str]:
        return _words(self.mechanism_names.upper())

    @property
    def versions(self) -> list[str]:
        return _words(self.tls_versions)

    @property
    def is_trusted(self) -> bool:
        return bool({"*", self.host} & set(_words(self.trusted_hosts)))

    def check(self) -> Problems:
        if not re.fullmatch(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[0-9a-fA-F.]*:.*:[\w.%]*", self.host):
            yield "host", "must be a name or an IP address, without a port"
        if not set(self.mechanisms) <= set(MECHANISMS):
            yield "auth.mechanisms", f"can have only {', '.join(MECHANISMS)}"
        if not self.versions or not set(self.versions) <= {"TLSv1.2", "TLSv1.3"}:
            yield "ssl.protocols", "must be TLSv1.2, TLSv1.3 or both"
        if self.starttls is False and self.starttls_required:
            yield "starttls.required", 'contradicts "starttls.enable"'
        if not self.user and (self.auth or self.password or self.mechanisms):
            yield "user", "is needed to log in"
        if self.user and self.auth is False:
            yield "auth", "is false, though there is a user"
        for name, text in (("user", self.user), ("password", self.password or "")):
            if re.search(r"[\x00-\x1f]", text):
                yield name, "cannot hold a line break or another control character"


class Account(TokenConfig):
    """What the source and the destination share. Each adds `server` and `protocol`."""

    scheme: ClassVar[str]
    protocol_setting: ClassVar[str]
    ports: ClassVar[tuple[int, int]]
    """The usual ones: without TLS at first, and with."""

    tls: Tls | None = setting("The certificates.", default=None)

    @property
    def server(self) -> Server:
        raise NotImplementedError

    @property
    def protocol(self) -> str:
        raise NotImplementedError

    @property
    def begins_with_tls(self) -> bool:
        if self.protocol != self.scheme:
            return True
        return self.server.port == self.ports[1] if self.server.ssl is None else self.server.ssl

    @property
    def port(self) -> int:
        return self.server.port or self.ports[self.begins_with_tls]

    @property
    def mechanisms(self) -> list[str]:
        return ["XOAUTH2"] if self.grant else self.server.mechanisms or ["PLAIN", "LOGIN"]

    @classmethod
    def parse(cls, settings: Mapping[str, str]) -> Self:
        """Settings that are spelled with imaps or smtps pick that protocol."""
        secure = f"{cls.scheme}s"
        if any(name.startswith(f"mail.{secure}.") for name in settings):
            settings = {
                **settings,
                cls.protocol_setting: settings.get(cls.protocol_setting) or secure,
            }
        return super().parse(settings)

    def check_login(self, server: Server | None) -> Problems:
        prefix = f"mail.{self.scheme}"
        if not server:
            yield f"{prefix}.host", "is required"
            return
        if self.protocol != self.scheme and server.ssl is False:
            yield f"{prefix}.ssl.enable", f"is false, though the protocol is {self.protocol}"
        is_plain = not self.begins_with_tls and server.starttls is False
        if is_plain and self.tls and any(vars(self.tls).values()):
            yield f"{prefix}.starttls.enable", 'is false, so the "tls." settings would not apply'
        if self.grant and not server.user:
            yield f"{prefix}.user", "is needed to log in"
        elif self.grant and server.password:
            yield f"{prefix}.password", "is a second way to log in, beside the token server"
        elif self.grant and server.mechanisms and "XOAUTH2" not in server.mechanisms:
            yield f"{prefix}.auth.mechanisms", "must have XOAUTH2 for tokens to be used"
        elif server.user and not (self.grant or server.password):
            yield f"{prefix}.password", 'is needed, or else the "oauth." or "keycloak." settings'


def jakarta_aliases(scheme: str) -> dict[str, str]:
    general = ("host", "user", "password")
    return {
        "mail.rierino.": "oauth.",
        f"mail.{scheme}s.": f"mail.{scheme}.",
        **{f"mail.{name}": f"mail.{scheme}.{name}" for name in general},
    }


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()
