"""A connection to one member of the cluster, which logs in again when its token expires."""

import logging
import ssl
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import grpc

from headrace import ConfigError, Fatal, Retry
from headrace.http import Tls
from headrace.http.tls import tls_context
from headrace_etcd.config import ServerConfig
from headrace_etcd.failures import AuthIsOff, StaleToken, Unfit, meaning_of
from headrace_etcd.pb.etcdserverpb import headrace_etcd_pb2 as pb

log = logging.getLogger("headrace")

type Metadata = tuple[tuple[str, str], ...]

CALL_SECONDS = 30
"""Well over the 7 s after which a server gives up a write by itself."""
_GREETING_SECONDS = 10
_LOGINS = 3
# Without this, a member that is cut off from the others keeps a watch open and silent.
_NEEDS_LEADER: Metadata = (("hasleader", "true"),)
_OPTIONS = [
    # Pings are a watch's deadline. By default the server hangs up on more than one in 5 s.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    # A new channel must not inherit the back-off of the last.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.service_config_disable_resolution", 1),
]


def connect(config: ServerConfig) -> Server:
    """The first member that answers for a quorum."""
    outages = []
    for address in config.addresses:
        server = Server(config, address)
        try:
            server.greet()
        except Exception as error:
            server.close()
            if not isinstance(error, Retry):
                raise
            outages.append(error)
        else:
            return server
    reasons = "; ".join(map(str, outages))
    if all(isinstance(outage, Unfit) for outage in outages):
        raise Fatal(reasons)
    raise Retry(reasons)


class Server:
    """Threads may share it. Its calls raise what `meaning_of` makes of an error."""

    revision: int
    """One that the cluster has reached."""

    def __init__(self, config: ServerConfig, address: str) -> None:
        self.address, self._config = address, config
        self.first_key, self.end_key = key_range(config.namespace.encode())
        self._channel = _open_channel(config, address)
        self._metadata = _NEEDS_LEADER
        self._login_lock = threading.Lock()

    def greet(self) -> None:
        if self._config.user:
            self._log_in(self._metadata)
        header = self.header()
        self.cluster_id, self.revision = header.cluster_id, header.revision

    def close(self) -> None:
        self._channel.close()

    def header(self, revision: int = 0) -> pb.ResponseHeader:
        """The state of the cluster, by a read at this revision that a quorum confirms."""
        request = pb.RangeRequest(key=self.first_key, revision=revision, count_only=True)
        return self.range(request, _GREETING_SECONDS).header

    def range(self, request: pb.RangeRequest, seconds: float = CALL_SECONDS) -> pb.RangeResponse:
        reply = self.with_token(lambda sent: self._call("KV/Range", request, sent, seconds))
        return pb.RangeResponse.FromString(reply)

    def txn(self, request: pb.TxnRequest) -> pb.TxnResponse:
        reply = self.with_token(lambda sent: self._call("KV/Txn", request, sent, CALL_SECONDS))
        response = pb.TxnResponse.FromString(reply)
        self.revision = max(self.revision, response.header.revision)
        return response

    def watch(
        self, requests: Iterator[pb.WatchRequest], metadata: Metadata, seconds: float | None = None
    ) -> grpc._CallIterator[bytes]:
        """The responses come unparsed, and errors as gRPC's."""
        method: grpc.StreamStreamMultiCallable[pb.WatchRequest, bytes]
        method = self._channel.stream_stream(
            "/etcdserverpb.Watch/Watch", pb.WatchRequest.SerializeToString
        )
        return method(requests, seconds, metadata)

    def with_token[T](self, attempt: Callable[[Metadata], T]) -> T:
        """Repeats an attempt that raises StaleToken, with a new token."""
        for _ in range(_LOGINS):
            metadata = self._metadata
            try:
                return attempt(metadata)
            except StaleToken:
                if not self._config.user:
                    problem = f"is required by etcd at {self.address}"
                    raise ConfigError({"user": problem}) from None
                self._log_in(metadata)
        return attempt(self._metadata)

    def explain(self, error: grpc.RpcError) -> Exception:
        return meaning_of(error.details() or error.code().name, self.address)

    def _log_in(self, stale: Metadata) -> None:
        request = pb.AuthenticateRequest(name=self._config.user, password=self._config.password)
        with self._login_lock:
            if self._metadata is not stale:  # another thread has seen to it
                return
            try:
                reply = self._call("Auth/Authenticate", request, _NEEDS_LEADER, _GREETING_SECONDS)
            except AuthIsOff:
                log.warning('etcd at %s has authentication off, so "user" is unused', self.address)
                self._metadata = _NEEDS_LEADER
            else:
                token = pb.AuthenticateResponse.FromString(reply).token
                self._metadata = (*_NEEDS_LEADER, ("token", token))

    def _call(self, name: str, request: Any, metadata: Metadata, seconds: float) -> bytes:
        method: grpc.UnaryUnaryMultiCallable[bytes, bytes]
        method = self._channel.unary_unary(f"/etcdserverpb.{name}")
        try:
            return method(request.SerializeToString(), seconds, metadata)
        except grpc.RpcError as error:
            raise self.explain(error) from None


def key_range(prefix: bytes) -> tuple[bytes, bytes]:
    """The first key with the prefix, and the first after all of those. UTF-8 has no byte 0xFF."""
    return (prefix, prefix[:-1] + bytes([prefix[-1] + 1])) if prefix else (b"\0", b"\0")


def _open_channel(config: ServerConfig, address: str) -> grpc.Channel:
    target = f"dns:///{address}"
    options = [*_OPTIONS, ("grpc.max_receive_message_length", config.max_reply_bytes)]
    if not config.uses_tls:
        return grpc.insecure_channel(target, options)
    return grpc.secure_channel(target, _credentials(config.tls or Tls()), options)


def _credentials(tls: Tls) -> grpc.ChannelCredentials:
    tls_context(tls, identify=True)  # gRPC would take a bad file for an outage
    trusted = tls.ca_file or ssl.get_default_verify_paths().cafile
    roots = Path(trusted).read_bytes() if trusted else None
    if not tls.cert_file:
        return grpc.ssl_channel_credentials(roots)
    key = (tls.key_file or tls.cert_file).read_bytes()
    return grpc.ssl_channel_credentials(roots, key, tls.cert_file.read_bytes())
