"""What IMAP and SMTP do alike: TLS, logins, and telling an outage from a refusal."""

import re
import ssl
from collections.abc import Callable, Collection
from typing import NamedTuple

from headrace import Fatal, Retry
from headrace.http import Tls
from headrace.http.tls import lasting_fault, tls_context
from headrace.http.tokens import TokenSource
from headrace.secrets import mask
from headrace_mail.server import Account

SAYS_IT_WILL_PASS = re.compile(
    r"\[(UNAVAILABLE|INUSE|SERVERBUG|LIMIT|THROTTLED|OVERQUOTA)\]"
    r"|server unavailable|too many|try again|temporar",
    re.IGNORECASE,
)


class Refused(Exception):
    """The server has turned a login down for good."""


class Login(NamedTuple):
    mechanism: str | None
    """None if the server offers none of those that the settings allow."""
    user: str
    secret: str

    def responses(self) -> list[bytes]:
        """What to answer to each of the server's challenges."""
        texts = {
            "PLAIN": [f"\0{self.user}\0{self.secret}"],
            "LOGIN": [self.user, self.secret],
            # The server asks once more to tell why it refuses.
            "XOAUTH2": [f"user={self.user}\1auth=Bearer {self.secret}\1\1", ""],
        }
        return [text.encode() for text in texts[self.mechanism or ""]]


class Access:
    """The way into one server. It outlasts connections, so that tokens do too."""

    def __init__(self, account: Account) -> None:
        self._account, self._server = account, account.server
        self._tokens = TokenSource(account.grant) if account.grant else None
        self._prefix = f"mail.{account.scheme}"
        self.name = f"the {account.scheme.upper()} server {self._server.host}:{account.port}"

    def tls(self) -> ssl.SSLContext:
        server = self._server
        context = tls_context(self._account.tls or Tls(), identify=True)
        if server.is_trusted or not server.checks_name:
            context.check_hostname = False
        if server.is_trusted:
            context.verify_mode = ssl.CERT_NONE
        versions = [ssl.TLSVersion[name.replace(".", "_")] for name in server.versions]
        context.minimum_version, context.maximum_version = min(versions), max(versions)
        return context

    def switches_to_tls(self, is_offered: bool) -> bool:
        if self._account.begins_with_tls or self._server.starttls is False:
            return False
        if not is_offered and self._server.starttls_required is not False:
            advice = f'to go without encryption, set "{self._prefix}.starttls.enable" to false'
            raise Fatal(f"{self.name} does not offer STARTTLS; {advice}")
        return is_offered

    def log_in(self, offered: Collection[str], attempt: Callable[[Login], None]) -> None:
        """`attempt` raises Refused. A token that is refused is replaced, once."""
        server = self._server
        mechanism = next((name for name in self._account.mechanisms if name in offered), None)
        for _ in range(2 if self._tokens else 1):
            secret = self._tokens.token() if self._tokens else server.password or ""
            try:
                return attempt(Login(mechanism, server.user, secret))
            except Refused as refusal:
                reason = str(refusal)
                if self._tokens:
                    self._tokens.discard(secret)
        raise Fatal(f"{self.name} refuses the login of {server.user}: {reason}")

    def no_mechanism(self) -> Fatal:
        wanted = " or ".join(self._account.mechanisms)
        return Fatal(
            f'{self.name} offers no login by {wanted}; see "{self._prefix}.auth.mechanisms"'
        )

    def turns_away(self, words: str) -> Fatal:
        """For a refusal, or another protocol's words, before any login."""
        settings = f'"{self._prefix}.host" and "{self._prefix}.port"'
        return Fatal(f"{self.name} gives this client no session: {words}; see {settings}")

    def failure(self, error: Exception, written: int = 0) -> Exception:
        """What to raise for a connection that has failed."""
        if isinstance(error, ssl.SSLCertVerificationError):
            advice = 'if a private authority signed it, name that in "tls.caFile"'
            return Fatal(
                f"the certificate of {self.name} is not trusted: {error.verify_message}; {advice}"
            )
        if isinstance(error, ssl.SSLError) and "WRONG_VERSION_NUMBER" in str(error):
            return Fatal(f'{self.name} does not speak TLS here; see "{self._prefix}.ssl.enable"')
        if lasting_fault(error):
            advice = f'see "tls.certFile" and "{self._prefix}.ssl.protocols"'
            return Fatal(f"{self.name} does not agree on TLS: {said(str(error))}; {advice}")
        return Retry(f"the connection to {self.name} failed: {said(str(error))}", written=written)


def said(text: bytes | str) -> str:
    """A server's words, fit for a message."""
    text = text.decode(errors="replace") if isinstance(text, bytes) else text
    return " ".join(mask(text).split())[:300]
