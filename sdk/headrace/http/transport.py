"""One request and its answer, within a deadline and a size. All that knows of urllib3 is here."""

import http.client
import io
import ipaddress
import logging
import re
import socket
import ssl
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3 import exceptions

from headrace.errors import Fatal, Retry
from headrace.http.config import Tls, TransportConfig
from headrace.http.response import Response
from headrace.http.tls import lasting_fault, tls_context
from headrace.http.urls import Origin, split
from headrace.secrets import Secret

_MOST_ORIGINS = 16
# By OpenSSL's reason. Its other errors are those of a connection that broke.

logging.getLogger("urllib3").setLevel(logging.ERROR)  # its lines have whole addresses
urllib3.disable_warnings(exceptions.InsecureRequestWarning)  # only ever at the user's request


class TimedOut(Retry):
    """An outage that has taken its time already."""


class Transport:
    """Keeps connections open. Threads may share it."""

    def __init__(self, home: Origin, config: TransportConfig, connections: int) -> None:
        self._home, self._config, self._connections = home, config, connections
        self._timeout = urllib3.Timeout(total=config.request_timeout.total_seconds())
        self._pools = {home: self._new_pool(home)}

    def exchange(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None
    ) -> Response:
        origin, target = split(url)
        pool = self._pools.get(origin) or self._add_pool(origin)
        limit = self._config.max_response_bytes
        try:
            answer = pool.urlopen(
                method,
                f"{origin}{target}" if pool.proxy and origin.scheme == "http" else target,
                body,
                headers,
                retries=False,
                redirect=False,
                assert_same_host=False,
                timeout=self._timeout,
                preload_content=False,
            )
            content = answer.read(limit + 1)
        except (exceptions.HTTPError, http.client.HTTPException, OSError) as error:
            raise _translated(error, origin) from None
        if len(content) > limit:
            answer.close()
            answer.release_conn()
            raise Fatal(f'an answer from {origin} is larger than "maxResponseBytes", {limit}')
        answer.release_conn()
        return Response(method, url, answer.status, answer.headers, content)

    def close(self) -> None:
        for pool in list(self._pools.values()):
            pool.close()

    def _add_pool(self, origin: Origin) -> urllib3.HTTPConnectionPool:
        if len(self._pools) >= _MOST_ORIGINS:  # a pool that is dropped closes its connections
            self._pools = {self._home: self._pools[self._home]}
        return self._pools.setdefault(origin, self._new_pool(origin))

    def _new_pool(self, origin: Origin) -> urllib3.HTTPConnectionPool:
        options: dict[str, Any] = {"maxsize": self._connections}
        if origin.scheme == "https":
            context = tls_context(self._config.tls or Tls(), identify=origin == self._home)
            options |= {"ssl_context": context, "cert_reqs": context.verify_mode}
        pool = _manager(origin, options).connection_from_url(str(origin))
        pool.ConnectionCls = _Secure if pool.scheme == "https" else _Plain
        return pool


def _manager(origin: Origin, options: Mapping[str, Any]) -> urllib3.PoolManager:
    """By way of the proxy that the environment names, if any."""
    proxy = getproxies().get(origin.scheme)
    if not proxy or _is_local(origin.host) or proxy_bypass(f"{origin.host}:{origin.port}"):
        return urllib3.PoolManager(**options)
    try:
        parts = urlsplit(Secret(proxy if "://" in proxy else f"http://{proxy}"))
        login = unquote(f"{parts.username}:{parts.password or ''}") if parts.username else None
        headers = urllib3.make_headers(proxy_basic_auth=login)
        return urllib3.ProxyManager(parts.geturl(), proxy_headers=headers, **options)
    except ValueError:
        raise Fatal(f"{origin.scheme.upper()}_PROXY is not the address of an HTTP proxy") from None


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _translated(error: Exception, origin: Origin) -> Exception:
    cause = error.args[-1] if error.args and isinstance(error.args[-1], Exception) else error
    if isinstance(cause, ssl.SSLCertVerificationError):
        return Fatal(
            f"the certificate of {origin} is not trusted: {cause.verify_message}. "
            'If a private authority signed it, name that in the "caFile" setting'
        )
    if isinstance(cause, ssl.SSLError) and (fault := lasting_fault(cause)):
        return Fatal(f"{origin} {fault} ({cause})")
    if re.match("Tunnel connection failed: 40[37]", str(cause)):
        return Fatal(f"the proxy refuses to reach {origin}; check HTTPS_PROXY ({cause})")
    if isinstance(error, exceptions.NewConnectionError):  # which urllib3 counts among timeouts
        return Retry(f"cannot reach {origin}: {error.__cause__}")
    if isinstance(error, exceptions.TimeoutError) or isinstance(cause, TimeoutError):
        return TimedOut(f'{origin} did not answer within "requestTimeout"')
    return Retry(f"a request to {origin} failed: {cause}")


class _Hurried(io.RawIOBase):
    """Makes a socket's timeout count for all reads together, so that a trickle ends too."""

    def __init__(self, connection: socket.socket, stream: io.RawIOBase) -> None:
        self._connection, self._stream = connection, stream
        self._deadline = time.monotonic() + (connection.gettimeout() or 0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self._connection.settimeout(left)
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()


class _Answer(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *arguments: Any, **options: Any) -> None:
        super().__init__(sock, *arguments, **options)
        self.fp = io.BufferedReader(_Hurried(sock, self.fp.detach()))


class _Plain(urllib3.connection.HTTPConnection):
    response_class = _Answer


class _Secure(urllib3.connection.HTTPSConnection):
    response_class = _Answer
