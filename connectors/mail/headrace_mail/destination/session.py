"""One SMTP connection: its login, and one transaction at a time."""

import base64
import contextlib
import re
import smtplib
import socket
from typing import NamedTuple

from headrace import Fatal, Retry
from headrace_mail.config import MailDestinationConfig
from headrace_mail.connection import SAYS_IT_WILL_PASS, Access, Login, Refused, said

TOO_LARGE = 552

_GO_ON = 334
_NOT_SMTP = -1
_WANTS_A_LOGIN = (530, 534, 535, 538)
# Servers give these two as permanent, though they will take the message later.
_OVER_QUOTA = re.compile(r"5\.4\.5\b")
_TOO_MANY_AT_ONCE = re.compile(r"^5\.5\.3\b|too many recipients", re.IGNORECASE)
# Postfix and Exim keep a refusal of the sender back until the first recipient is named.
_ABOUT_THE_SENDER = re.compile(
    r"^5\.1\.[78]\b|sender (address rejected|verify failed)", re.IGNORECASE
)


class Reply(NamedTuple):
    code: int
    text: bytes

    def __str__(self) -> str:
        return f"{self.code} {said(self.text)}"

    @property
    def is_ok(self) -> bool:
        return 200 <= self.code < 300

    @property
    def is_final(self) -> bool:
        """Whether it refuses for good."""
        return 500 <= self.code < 600 and not _OVER_QUOTA.match(said(self.text))

    @property
    def refuses_recipient(self) -> bool:
        """Whether another transaction would fare no better."""
        return self.is_final and not _TOO_MANY_AT_ONCE.search(said(self.text))


class Undeliverable(Exception):
    """The server will never take this message."""


class Session:
    """Its methods raise OSError when the connection fails, and Retry for other outages."""

    def __init__(self, config: MailDestinationConfig, access: Access) -> None:
        self._config, self._access = config, access
        self._smtp: smtplib.SMTP | None = None

    @property
    def is_open(self) -> bool:
        return self._smtp is not None

    def open(self) -> None:
        try:
            self._open()
        except smtplib.SMTPResponseException as refusal:  # of the greeting, HELO or STARTTLS
            reply = Reply(refusal.smtp_code, said(refusal.smtp_error).encode())
            lasts = reply.is_final and not SAYS_IT_WILL_PASS.search(str(reply))
            if lasts or reply.code == _NOT_SMTP:
                words = str(reply) if lasts else "it does not speak SMTP"
                raise self._access.turns_away(words) from None
            raise

    def _open(self) -> None:
        config, server, access = self._config, self._config.server, self._access
        where = server.host, config.port, server.local_name or socket.gethostname()
        seconds, self._has_sent = server.connect_ms / 1000, False
        if config.begins_with_tls:
            self._smtp = smtplib.SMTP_SSL(*where, timeout=seconds, context=access.tls())
        else:
            self._smtp = smtplib.SMTP(*where, timeout=seconds)
        smtp = self._smtp
        assert smtp.sock
        smtp.sock.settimeout(server.timeout_ms / 1000)
        smtp.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        smtp.ehlo_or_helo_if_needed()
        if access.switches_to_tls(smtp.has_extn("starttls")):
            smtp.starttls(context=access.tls())
            smtp.ehlo_or_helo_if_needed()
        if server.user:
            access.log_in(smtp.esmtp_features.get("auth", "").upper().split(), self._log_in)

    def close(self) -> None:
        """It does not wait for a server that may be gone."""
        if smtp := self._smtp:
            self._smtp = None
            with contextlib.suppress(OSError):
                if smtp.sock:
                    smtp.sock.setblocking(False)
                    smtp.sock.send(b"QUIT\r\n")
            smtp.close()

    def begin(self, sender: str, size: int) -> None:
        """Begins a message. Raises Undeliverable."""
        assert self._smtp
        announced = f" SIZE={size}" if self._smtp.has_extn("size") else ""
        if not (reply := self._ask(f"MAIL FROM:<{sender}>{announced}")).is_ok:
            self._require_final(reply)
            if reply.code != TOO_LARGE:
                self._stop_if_sender_is_fixed(reply)
            self.reset()
            raise Undeliverable(f'the server refuses the size or the sender in "from": {reply}')

    def address(self, recipient: str) -> Reply:
        reply = self._ask(f"RCPT TO:<{recipient}>")
        if reply.is_final and _ABOUT_THE_SENDER.search(said(reply.text)):
            self._stop_if_sender_is_fixed(reply)
        return reply

    def send(self, data: bytes) -> None:
        """Returning means that the server has taken the message. Raises Undeliverable."""
        assert self._smtp
        try:
            reply = Reply(*self._smtp.data(data))
        except smtplib.SMTPDataError as refusal:
            reply = Reply(refusal.smtp_code, said(refusal.smtp_error).encode())
        else:
            if reply.is_ok:
                self._has_sent = True
                return
        self._require_final(reply)
        self.reset()
        raise Undeliverable(f"the server refuses the message: {reply}")

    def reset(self) -> None:
        """Some servers hang up after a refusal. The next message then gets a new connection."""
        with contextlib.suppress(OSError):
            if self._ask("RSET").is_ok:
                return
        self.close()

    def _ask(self, line: str) -> Reply:
        assert self._smtp
        reply = Reply(*self._smtp.docmd(line))
        if reply.code in _WANTS_A_LOGIN:
            if self._has_sent:
                raise Retry(f"the login to {self._access.name} has ended: {reply}")
            raise Fatal(f'{self._access.name} wants a login or TLS: {reply}; see "mail.smtp.user"')
        return reply

    def _stop_if_sender_is_fixed(self, reply: Reply) -> None:
        """Then the record is not to blame."""
        config = self._config
        if sender := config.server.envelope_sender or config.parties["from"][0].address.constant:
            raise Fatal(f"{self._access.name} refuses the sender {sender}: {reply}")

    def _require_final(self, reply: Reply) -> None:
        if not reply.is_final:
            raise Retry(f"{self._access.name} takes no mail now: {reply}")

    def _log_in(self, login: Login) -> None:
        assert self._smtp
        if not login.mechanism:
            raise self._access.no_mechanism()
        reply = Reply(*self._smtp.docmd("AUTH", login.mechanism))
        for response in login.responses():
            if reply.code == _GO_ON:
                reply = Reply(*self._smtp.docmd(base64.b64encode(response).decode()))
        if reply.is_final:
            raise Refused(str(reply))
        if not reply.is_ok:
            raise Retry(f"{self._access.name} takes no login now: {reply}")
