"""An SMTP server on loopback, which keeps what it is sent and answers as it is told to.

Run as a script, this is the server of `SmtpProcess`.
"""

import asyncio
import email
import logging
import signal
import ssl
import sys
from asyncio import Server
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, cast

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, AuthResult, Envelope, Session

from tests.services.base import Certificates, Service, free_ports, is_listening
from tests.services.script import Journal, running

logging.getLogger("mail.log").setLevel(logging.CRITICAL)


class Delivery(NamedTuple):
    sender: str
    recipients: list[str]
    data: bytes

    @property
    def text(self) -> bytes:
        return cast(bytes, email.message_from_bytes(self.data).get_payload(decode=True))


class Smtp:
    """With `secrets`, by user, it wants a login. It runs in this process."""

    def __init__(
        self,
        tls: Literal["starttls", "implicit"] | None = None,
        certificates: Certificates | None = None,
        secrets: Mapping[str, str] | None = None,
        port: int | None = None,
        **options: Any,
    ) -> None:
        self.port = port or free_ports(1)[0]
        self.deliveries: list[Delivery] = []
        self.mechanisms: list[str] = []
        self.replies: dict[str, list[str | None]] = defaultdict(list)
        """For an address or for DATA: the next answers, in place of the usual. None is silence."""
        self.most_recipients = 100
        self._secrets = secrets
        if certificates:
            context = _context(certificates.server_file)
            options["tls_context" if tls == "starttls" else "ssl_context"] = context
        if secrets is not None:
            options |= {"authenticator": self._authenticate, "auth_require_tls": tls == "starttls"}
        options |= {"server_hostname": "smtp.test", "ready_timeout": 60}
        self._controller = Controller(self, "127.0.0.1", self.port, **options)

    def __enter__(self) -> Self:
        self._controller.start()
        return self

    def __exit__(self, *exception: object) -> None:
        # The server would otherwise wait until its clients hang up.
        self._controller.loop.call_soon_threadsafe(
            cast(Server, self._controller.server).abort_clients
        )
        self._controller.stop()

    async def handle_MAIL(  # noqa: N802
        self, server: SMTP, session: Session, envelope: Envelope, address: str, options: object
    ) -> str:
        if self._secrets is not None and not session.authenticated:
            return "530 5.7.0 Authentication required"
        if not (reply := await self._planned(address)):
            envelope.mail_from = address
        return reply or "250 OK"

    async def handle_RCPT(  # noqa: N802
        self, server: SMTP, session: Session, envelope: Envelope, address: str, options: object
    ) -> str:
        if len(envelope.rcpt_tos) >= self.most_recipients:
            return "452 4.5.3 Too many recipients"
        if not (reply := await self._planned(address)):
            envelope.rcpt_tos.append(address)
        return reply or "250 OK"

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Any) -> str:  # noqa: N802
        if not (reply := await self._planned("DATA")):
            data = envelope.original_content
            self.keep(Delivery(envelope.mail_from, envelope.rcpt_tos, data))
        return reply or "250 OK"

    def keep(self, delivery: Delivery) -> None:
        self.deliveries.append(delivery)

    async def auth_XOAUTH2(self, server: SMTP, arguments: object) -> AuthResult:  # noqa: N802
        answer = cast(bytes, await server.challenge_auth("")).decode()
        user, token = answer.removeprefix("user=").removesuffix("\1\1").split("\1auth=Bearer ")
        if not (result := self._check("XOAUTH2", user, token)).success:
            await server.challenge_auth('{"status":"401"}')
        return result

    def _authenticate(self, *arguments: Any) -> AuthResult:
        *_, mechanism, login = arguments
        return self._check(mechanism, login.login.decode(), login.password.decode())

    def _check(self, mechanism: str, user: str, secret: str) -> AuthResult:
        self.mechanisms.append(mechanism)
        return AuthResult(success=(self._secrets or {}).get(user) == secret, handled=False)

    async def _planned(self, subject: str) -> str:
        if not self.replies.get(subject):
            return ""
        return self.replies[subject].pop(0) or await asyncio.Future[str]()


class SmtpProcess(Service):
    """One that can be killed. It offers STARTTLS, and journals a message before it answers."""

    name = "smtp"

    @staticmethod
    def install() -> Path:
        """It comes with the extra `test`."""
        return Path(sys.executable)

    def prepare(self, folder: Path) -> Sequence[str | Path]:
        (self.port,) = free_ports(1)
        self.address = f"127.0.0.1:{self.port}"
        self.certificates, self._journal = Certificates(folder), Journal(folder)
        return running(__name__, self.port, self.certificates.server_file)

    def is_ready(self) -> bool:
        return is_listening(self.port)

    def texts(self) -> list[bytes]:
        return list(map(b64decode, self._journal.entries()))


class _Journalling(Smtp):
    def keep(self, delivery: Delivery) -> None:
        Journal(Path()).add(b64encode(delivery.text))


def _context(certificate: Path) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate)
    return context


if __name__ == "__main__":
    with _Journalling(port=int(sys.argv[1]), tls_context=_context(Path(sys.argv[2]))):
        signal.pause()
