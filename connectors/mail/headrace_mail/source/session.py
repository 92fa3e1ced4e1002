"""One IMAP connection: its login, its commands, and IDLE."""

import contextlib
import imaplib
import select
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from typing import Any

from imapclient import imap_utf7

from headrace import Fatal, Retry
from headrace_mail.config import MailSourceConfig
from headrace_mail.connection import SAYS_IT_WILL_PASS, Access, Login, Refused, said
from headrace_mail.server import MECHANISMS
from headrace_mail.source.patience import Doubt

_LONGEST_LINE = 2**16
# Servers end an IDLE after half an hour, and routers forget a silent connection much sooner.
_LONGEST_IDLE = 240.0


class No(Exception):
    """A command was refused, and the server has not said that this will pass."""


class _Imap(imaplib.IMAP4):
    """With TLS from the start if it has a context, and a limit on the size of an answer."""

    def __init__(self, config: MailSourceConfig, context: ssl.SSLContext | None) -> None:
        self._config, self._context = config, context
        self.allow()
        super().__init__(config.server.host, config.port, config.server.connect_ms / 1000)

    def allow(self) -> None:
        self._allowance = self._config.max_record_bytes + 2**24

    def _create_socket(self, timeout: float) -> socket.socket:
        plain = socket.create_connection((self.host, self.port), timeout)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        plain.settimeout(self._config.server.timeout_ms / 1000)
        return (
            self._context.wrap_socket(plain, server_hostname=self.host) if self._context else plain
        )

    def read(self, size: int) -> bytes:
        self._spend(size)
        return super().read(size)

    def readline(self) -> bytes:
        self._spend(len(line := super().readline()))
        return line

    def _spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            self.sock.shutdown(socket.SHUT_RDWR)
            raise Fatal('an answer of the IMAP server is larger than "sdk.record.maxBytes" allows')


class Session:
    """Its methods raise Retry for an outage."""

    _imap: _Imap | None = None
    _idle_ends: float | None = None
    has_news = True
    """Set whenever the server tells of new messages, in the answer to whichever command."""

    def __init__(self, config: MailSourceConfig, access: Access) -> None:
        self._config, self._access = config, access

    def open(self) -> None:
        access = self._access
        with self._talking():
            context = access.tls() if self._config.begins_with_tls else None
            try:
                self._imap = imap = _Imap(self._config, context)
            except imaplib.IMAP4.abort as error:
                if said(str(error)).startswith("unexpected response"):
                    raise access.turns_away("it does not speak IMAP") from None
                raise
            if access.switches_to_tls("STARTTLS" in imap.capabilities and imap.state == "NONAUTH"):
                imap.starttls(access.tls())
            if imap.state == "NONAUTH":
                offered = [name for name in MECHANISMS if f"AUTH={name}" in imap.capabilities]
                access.log_in(offered, self._log_in)
            self.capabilities = set(_joined(imap.capability()[1]).upper().split())

    def close(self) -> None:
        """Without CLOSE, which would expunge, and without waiting for a server that may be gone."""
        if imap := self._imap:
            with contextlib.suppress(OSError):
                imap.sock.setblocking(False)
                imap.sock.send(b"DONE\r\n" * bool(self._idle_ends) + b"last LOGOUT\r\n")
            with contextlib.suppress(OSError):
                imap.shutdown()

    def select(self, folder: str, *, readonly: bool) -> tuple[int, int | None]:
        """Returns the folder's UIDVALIDITY and UIDNEXT."""
        assert self._imap
        with self._talking():
            try:
                self._require(*self._imap.select(quoted(folder), readonly))
            except imaplib.IMAP4.readonly:
                raise No('it is read-only, so "onAck" must be keep') from None
            answers = self._imap.untagged_responses
            if "UIDNOTSTICKY" in answers or "UIDVALIDITY" not in answers:
                raise No("its UIDs do not last")
            following = _joined(answers.get("UIDNEXT", [])[-1:])
            validity = _joined(answers.pop("UIDVALIDITY")[-1:])
            return int(validity), int(following) if following else None

    def command(self, name: str, *arguments: str) -> list[Any]:
        """Returns the data of the answer. Raises No."""
        assert self._imap
        with self._talking():
            self._end_idle()
            self._imap.allow()
            send: Callable[..., tuple[str, list[Any]]] = getattr(self._imap, name)
            status, data = send(*arguments)
            unasked = self._imap.untagged_responses
            if "UIDVALIDITY" in unasked:
                raise Retry(f"{self._access.name} has numbered the folder anew")
            self.has_news |= "EXISTS" in unasked
            unasked.clear()  # they would pile up
            self._require(status, data)
            return [item for item in data if item]

    def idle(self, timeout: float) -> None:
        """Waits for the server to speak. IDLE goes on between calls, and is renewed in time."""
        assert self._imap
        with self._talking():
            if not self._idle_ends:
                self._begin_idle()
            assert self._idle_ends
            connection = self._imap.sock
            self.has_news = (
                self.has_news
                or time.monotonic() > self._idle_ends  # which shows a dead connection up
                or (isinstance(connection, ssl.SSLSocket) and connection.pending() > 0)
                or bool(select.select([connection], [], [], timeout)[0])
            )

    def _begin_idle(self) -> None:
        assert self._imap
        self._imap.send(b"idle IDLE\r\n")
        if not (line := self._await_line()).startswith(b"+"):
            raise Fatal(f'{self._access.name} refuses IDLE: {said(line)}; set "idle" to false')
        self._idle_ends = time.monotonic() + min(
            self._config.server.timeout_ms / 1000, _LONGEST_IDLE
        )

    def _end_idle(self) -> None:
        assert self._imap
        if self._idle_ends:
            self._idle_ends = None
            self._imap.send(b"DONE\r\n")
            self._await_line()

    def _await_line(self) -> bytes:
        """Reads up to the next line that is meant for IDLE.

        It reads past imaplib's buffer, in which `select` would not see the news that follows.
        """
        assert self._imap
        with self._imap.sock.makefile("rb", buffering=0) as stream:
            while not (line := stream.readline(_LONGEST_LINE)).startswith((b"+", b"idle ")):
                if not line or line.upper().startswith((b"* BYE", b"* OK [UIDVALIDITY")):
                    raise imaplib.IMAP4.abort(said(line) or "it was closed")
                self.has_news = True
        return line

    def _log_in(self, login: Login) -> None:
        imap = self._imap
        assert imap
        try:
            if login.mechanism:
                responses = iter(login.responses())
                imap.authenticate(login.mechanism, lambda _: next(responses, None))
            elif "LOGIN" in self._config.mechanisms and (login.user + login.secret).isascii():
                imap.login(_in_quotes(login.user), login.secret)
            else:
                raise self._access.no_mechanism()
        except imaplib.IMAP4.abort:
            raise
        except imaplib.IMAP4.error as error:
            if SAYS_IT_WILL_PASS.search(reason := said(error.args[0])):
                raise Retry(f"{self._access.name} takes no login now: {reason}") from None
            raise Refused(reason) from None

    def _require(self, status: str, data: list[Any]) -> None:
        if status != "OK":
            if SAYS_IT_WILL_PASS.search(reason := said(_joined(data))):
                raise Retry(f"{self._access.name} is unavailable: {reason}")
            raise No(reason)

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except (OSError, imaplib.IMAP4.error) as error:
            if self._imap:  # an answer may be half read, so no other command must follow
                with contextlib.suppress(OSError):
                    self._imap.sock.shutdown(socket.SHUT_RDWR)
            # These are BAD, and a greeting or a STARTTLS that says no.
            is_refusal = type(error) is imaplib.IMAP4.error
            if is_refusal and not SAYS_IT_WILL_PASS.search(reason := said(str(error))):
                raise Doubt(f"{self._access.name} refuses: {reason}") from None
            raise self._access.failure(error) from None


def _joined(data: list[Any]) -> str:
    return b" ".join(item for item in data if isinstance(item, bytes)).decode(errors="replace")


def quoted(folder: str) -> str:
    return _in_quotes(imap_utf7.encode(folder).decode())


def _in_quotes(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
