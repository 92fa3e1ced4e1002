"""A connection to the master, and what its errors mean.

redis-py dials and logs in. After that, commands and replies go through hiredis a batch at a time,
and nothing reconnects or repeats a command unseen.
"""

import contextlib
import re
import socket
import ssl
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import hiredis
import redis

from headrace import Fatal, Retry
from headrace.http import Tls
from headrace.http.tls import tls_context
from headrace_redis.address import Address
from headrace_redis.config import ServerConfig

type Command = tuple[str | bytes | int, ...]

_SENTINEL_SECONDS = 3.0
_PER_SEND = 500
_READ_BYTES = 2**18
_REPLY_BYTES = 2**28
_INCOMPLETE = object()  # the usual False would equal the reply 0
_OUTAGE = re.compile(
    "(EXECABORT .* because of: -?)?"
    "(LOADING|BUSY|READONLY|MASTERDOWN|NOREPLICAS|OOM|MISCONF|TRYAGAIN|UNBLOCKED|ERR max number) "
)
_TLS_REFUSAL = re.compile("CERTIFICATE_VERIFY_FAILED|ALERT_(UNKNOWN_CA|.*CERTIFICATE)")
_pack_one: Callable[[Any], bytes] = hiredis.pack_command  # its stub allows only one word


class Refusal(Exception):
    """An error reply. It is a value among the replies, since the other commands have run."""

    @property
    def code(self) -> str:
        return str(self).partition(" ")[0]

    def error(self) -> Retry | Fatal:
        # The server quotes the arguments of a command that it does not know.
        text = str(self).partition(", with args")[0]
        return (Retry if _OUTAGE.match(text) else Fatal)(f"Redis: {text:.300}")


def pack(commands: Iterable[Command]) -> bytes:
    return b"".join(map(_pack_one, commands))


def checked(replies: list[Any]) -> list[Any]:
    """Raises for the first refusal."""
    if Refusal in set(map(type, replies)):
        raise next(reply for reply in replies if isinstance(reply, Refusal)).error()
    return replies


def as_map(reply: Sequence[Any]) -> dict[Any, Any]:
    return dict(zip(reply[::2], reply[1::2], strict=True))


def to_bytes(text: str) -> bytes:
    """The bytes that a text in a reply was made from."""
    return text.encode(errors="surrogateescape")


class _Connection(redis.Connection):
    """redis-py's own TLS would trust the system's authorities as well as those of `tls.caFile`."""

    def __init__(self, tls: ssl.SSLContext | None, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self._tls = tls

    def _connect(self) -> socket.socket:
        plain: socket.socket = super()._connect()  # type: ignore[no-untyped-call]
        return self._tls.wrap_socket(plain, server_hostname=self.host) if self._tls else plain


class Link:
    """In replies, strings are text; bytes that are not UTF-8 are escaped as surrogates."""

    def __init__(self, config: ServerConfig, address: Address, seconds: float) -> None:
        ((host, port),) = address.hosts
        self.name, self.seconds = f"Redis at {host}:{port}", seconds
        self.most_bytes = _REPLY_BYTES
        kind: Any = _Connection  # redis-py has few types
        self._connection = kind(
            tls_context(config.tls or Tls.parse({}), identify=True) if address.tls else None,
            host=host,
            port=port,
            db=address.database,
            username=address.username or None,
            password=address.password or None,
            protocol=2,
            driver_info=None,
            socket_timeout=seconds,
            socket_connect_timeout=seconds,
        )
        with self._translating_errors():
            self._connection.connect()
        self._socket: socket.socket = self._connection._sock
        self._reader = hiredis.Reader(replyError=Refusal, notEnoughData=_INCOMPLETE)
        self._unparsed = 0

    def close(self) -> None:
        self._connection.disconnect()

    def call(self, *command: str | bytes | int) -> Any:
        return checked(self.run([command]))[0]

    def run(self, commands: Sequence[Command]) -> list[Any]:
        """The replies, with any refusals among them."""
        for start in range(0, len(commands), _PER_SEND):  # the server parses meanwhile
            self.send(pack(commands[start : start + _PER_SEND]))
        return self.receive(len(commands))

    def transact(self, commands: Sequence[Command]) -> list[Any]:
        """The same for a transaction. Raises if the server refuses the whole."""
        return list(checked(self.run([("MULTI",), *commands, ("EXEC",)]))[-1])

    def read_together(self, commands: Sequence[Command]) -> list[Any]:
        """A full server refuses every transaction. Nothing is added then, so reads do without."""
        replies = self.run([("MULTI",), *commands, ("EXEC",)])
        if any(isinstance(reply, Refusal) and reply.code == "OOM" for reply in replies):
            return self.run(commands)
        return list(checked(replies)[-1])

    def send(self, packed: bytes) -> None:
        with self._translating_errors():
            self._socket.settimeout(self.seconds)
            self._socket.sendall(packed)

    def receive(self, count: int, *, as_text: bool = True) -> list[Any]:
        """All the replies that are due."""
        self._reader.set_encoding("utf-8" if as_text else None, "surrogateescape")
        replies: list[Any] = []
        self._unparsed = 0
        with self._translating_errors():
            while len(replies) < count:
                self._feed(self.seconds)
                replies += self._parsed()
        return replies

    def poll(self, seconds: float) -> list[Any] | None:
        """Some of what the server has pushed, as bytes. None if it is silent for this long."""
        self._reader.set_encoding(None, "strict")
        replies = None
        silence = contextlib.suppress(TimeoutError, BlockingIOError, ssl.SSLWantReadError)
        with self._translating_errors(), silence:
            while not replies:
                self._feed(seconds)
                replies = list(self._parsed())
            self._unparsed = 0
        return replies and checked(replies)

    def _parsed(self) -> Iterator[Any]:
        return iter(self._reader.gets, _INCOMPLETE)

    def _feed(self, seconds: float) -> None:
        if self._socket.gettimeout() != seconds:
            self._socket.settimeout(seconds)
        if not (data := self._socket.recv(_READ_BYTES)):
            raise Retry(f"{self.name} closed the connection")
        self._unparsed += len(data)
        if self._unparsed > self.most_bytes:  # a source that reopens begins with small batches
            advice = 'if this goes on, lower "sdk.batch.size" or raise "sdk.record.maxBytes"'
            raise Retry(f"{self.name} sent over {self.most_bytes:,} bytes at once; {advice}")
        self._reader.feed(data)

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except redis.AuthenticationError as error:
            raise Fatal(f"{self.name} refused the login: {error}") from None
        except (redis.ConnectionError, redis.TimeoutError, OSError) as error:
            kind = Fatal if _TLS_REFUSAL.search(str(error)) else Retry
            raise kind(f"{self.name}: {error}") from None
        except redis.InvalidResponse, hiredis.ProtocolError:
            raise Fatal(f"{self.name} does not speak Redis's protocol") from None
        except redis.RedisError as error:
            raise Refusal(str(error)).error() from None
        except UnicodeError:
            raise Fatal(f"{self.name}: that is not a host's name") from None


def connect(config: ServerConfig) -> Link:
    """To the server, or to the master that a Sentinel names."""
    address = config.address
    if config.master:
        address = address._replace(hosts=[_find_master(config)])
    link = Link(config, address, config.timeout.total_seconds())
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(link.close)
        (reply,) = link.run([("HELLO", 2)])
        if isinstance(reply, Refusal) and reply.code == "NOAUTH":
            raise Fatal('Redis wants a password: set "redis.password", or give it in "uri"')
        server = as_map(checked([reply])[0])
        if server["mode"] == "sentinel":
            raise Fatal('the server is a Sentinel: name its master in "master"')
        if server["mode"] == "cluster":
            raise Fatal("Redis Cluster is not supported; use one server, or Sentinel")
        if int(server["version"].partition(".")[0]) < 7:
            raise Fatal(f"the server is Redis {server['version']}, and 7.0 or later is needed")
        if config.master and server["role"] != "master":
            raise Retry(f'the server that Sentinel names for "{config.master}" is a replica')
        on_failure.pop_all()
    return link


def _find_master(config: ServerConfig) -> tuple[str, int]:
    login = config.sentinel_username, config.sentinel_password or ""
    failures: list[Retry | Fatal] = []
    for host in config.address.hosts:
        address = Address([host], 0, *login, config.address.tls)
        try:
            with contextlib.closing(Link(config, address, _SENTINEL_SECONDS)) as sentinel:
                found = sentinel.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", config.master)
            if not found:
                raise Fatal(f'{host[0]}:{host[1]} watches no master named "{config.master}"')
        except (Retry, Fatal) as failure:
            failures.append(failure)
        else:
            return found[0], int(found[1])
    reasons = f"no Sentinel named the master: {'; '.join(map(str, failures))}"
    if any(isinstance(failure, Retry) for failure in failures):
        raise Retry(reasons)
    raise Fatal(f'{reasons}; see "master" and "sentinel.password"')
