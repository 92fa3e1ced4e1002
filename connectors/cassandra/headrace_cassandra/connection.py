"""Connecting to the cluster, and what its errors mean."""

import contextlib
import logging
import re
import ssl
from collections.abc import Iterator
from typing import Any

import cassandra
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile, NoHostAvailable
from cassandra.connection import ConnectionException
from cassandra.policies import DCAwareRoundRobinPolicy, FallthroughRetryPolicy, TokenAwarePolicy
from cassandra.protocol import ErrorMessage

from headrace import ConfigError, Fatal, Retry
from headrace_cassandra.config import CassandraConfig

DRIVER_ERRORS = (
    cassandra.DriverException,
    NoHostAvailable,
    ConnectionException,
    ErrorMessage,
    cassandra.AuthenticationFailed,
    OSError,
)

# A node that is starting can fail a login too, so only these words are final.
_FINAL = re.compile(
    "Bad credentials|are incorrect|requires authentication|CERTIFICATE_VERIFY_FAILED"
)
# The server calls these invalid requests, though no record is to blame.
_OUT_OF_SPACE = re.compile("disk.usage", re.IGNORECASE)
_WRONG_CONSISTENCY = re.compile("consistency.?level", re.IGNORECASE)


class _Connection(Cluster.connection_class):  # type: ignore[misc]
    """Queues a request while the socket is full, where the driver would fail it.

    A retry of the same records would fill the socket again. No more than one write is ever queued.
    """

    _socket_writable = property(lambda self: True, lambda self, value: None)


def new_cluster(config: CassandraConfig) -> Any:
    # The driver logs every failed attempt with a traceback; what matters reaches us as an error.
    logging.getLogger("cassandra").setLevel(logging.CRITICAL)
    profile = ExecutionProfile(
        TokenAwarePolicy(DCAwareRoundRobinPolicy(config.local_dc)),
        FallthroughRetryPolicy(),  # retries are ours: not every write can be repeated as it is
        consistency_level=cassandra.ConsistencyLevel.name_to_value[config.consistency],
        request_timeout=config.request_timeout.total_seconds(),
    )
    login = config.password and PlainTextAuthProvider(config.username, str(config.password))
    return Cluster(
        config.addresses,
        port=config.addresses[0][1],
        connection_class=_Connection,
        auth_provider=login,
        ssl_context=_tls_context(config) if config.tls else None,
        ssl_options={"server_hostname": config.server_name} if config.server_name else None,
        protocol_version=4,  # version 5 adds checksummed frames, at a price in Python
        compression=False,
        execution_profiles={EXEC_PROFILE_DEFAULT: profile},
        connect_timeout=config.connect_timeout.total_seconds(),
        control_connection_timeout=config.request_timeout.total_seconds(),
        schema_metadata_enabled=False,
        monitor_reporting_enabled=False,
    )


def connect(cluster: Any, local_dc: str) -> Any:
    try:
        return cluster.connect()
    except NoHostAvailable:
        centres = sorted({host.datacenter for host in cluster.metadata.all_hosts()} - {None})
        if local_dc and centres and local_dc not in centres:
            raise ConfigError({"localDc": f"is not one of {', '.join(centres)}"}) from None
        raise


def _tls_context(config: CassandraConfig) -> ssl.SSLContext:
    name = "tls.caFile"
    try:
        context = ssl.create_default_context(cafile=config.ca_file)
        name = "tls.certFile"
        if config.cert_file:
            context.load_cert_chain(config.cert_file, config.key_file, password="")
    except OSError as error:
        raise ConfigError({name: f"cannot be used: {error.strerror}"}) from None
    return context


def blames_the_record(error: BaseException) -> bool:
    general = _OUT_OF_SPACE.search(str(error)) or _WRONG_CONSISTENCY.search(str(error))
    return isinstance(error, cassandra.InvalidRequest) and not general


@contextlib.contextmanager
def translating_errors() -> Iterator[None]:
    try:
        yield
    except DRIVER_ERRORS as error:
        text = f"Cassandra: {error}"
        if isinstance(error, NoHostAvailable):
            causes = (f"{host}: {cause}" for host, cause in error.errors.items())
            text = f"Cassandra: no node is available ({'; '.join(causes)})"
        refused = isinstance(error, cassandra.InvalidRequest) and _WRONG_CONSISTENCY.search(text)
        if refused or isinstance(error, cassandra.Unauthorized) or _FINAL.search(text):
            raise Fatal(text) from error
        raise Retry(text) from error
