"""One Cassandra node that asks for a password, and speaks TLS to clients that want it."""

import logging
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml
from cassandra.auth import PlainTextAuthProvider
from cassandra.cluster import EXEC_PROFILE_DEFAULT, Cluster, ExecutionProfile
from cassandra.policies import RoundRobinPolicy
from cassandra.query import dict_factory

from tests.services.base import Certificates, Service, free_ports, is_listening
from tests.services.java import jars, java
from tests.services.packages import debian

VERSION = "5.0.9"

_OPENED = {
    "java.base": "java.io java.lang java.lang.module java.lang.reflect java.math java.net java.nio"
    " java.util java.util.concurrent java.util.concurrent.atomic sun.nio.ch jdk.internal.loader"
    " jdk.internal.math jdk.internal.misc jdk.internal.module jdk.internal.ref"
    " jdk.internal.reflect jdk.internal.util.jar",
    "java.management": "com.sun.jmx.remote.security",
    "java.rmi": "sun.rmi.registry sun.rmi.server",
    "jdk.management": "com.sun.management.internal",
}
_LOGBACK = """<configuration>
<appender name="out" class="ch.qos.logback.core.ConsoleAppender">
<encoder><pattern>%level %msg%n</pattern></encoder></appender>
<root level="WARN"><appender-ref ref="out"/></root>
</configuration>"""


def _old_java() -> str:
    """Cassandra 5 needs the security manager, which later versions of Java lack."""
    return str(debian("openjdk-17-jre-headless", "usr/lib/jvm/java-17-openjdk-*/bin/java"))


class Cassandra(Service):
    """Its address is `user:password@host:port`."""

    name = "cassandra"

    @staticmethod
    def install() -> Path:
        _old_java()
        return jars(f"org.apache.cassandra:cassandra-all:{VERSION}")

    def prepare(self, folder: Path) -> Sequence[str | Path]:
        classpath = self.install()
        self._port, storage = free_ports(2)
        self.address = f"cassandra:cassandra@127.0.0.1:{self._port}"
        self.certificates = Certificates(folder)
        # The usual periodic sync confirms writes that a kill would lose.
        periodic = {"commitlog_sync": "periodic", "commitlog_sync_period": "10s"}
        seeds = [{"seeds": f"127.0.0.1:{storage}"}]
        config = {
            "cluster_name": "test",
            "num_tokens": 16,
            "partitioner": "org.apache.cassandra.dht.Murmur3Partitioner",
            "endpoint_snitch": "SimpleSnitch",
            **(periodic if self.for_speed else {"commitlog_sync": "batch"}),
            "listen_address": "127.0.0.1",
            "rpc_address": "127.0.0.1",
            "storage_port": storage,
            "native_transport_port": self._port,
            "seed_provider": [
                {
                    "class_name": "org.apache.cassandra.locator.SimpleSeedProvider",
                    "parameters": seeds,
                }
            ],
            "auto_snapshot": False,
            "authenticator": "PasswordAuthenticator",
            "client_encryption_options": {
                "enabled": True,
                "optional": True,
                "ssl_context_factory": {
                    "class_name": "org.apache.cassandra.security.PEMBasedSslContextFactory"
                },
                "keystore": str(self.certificates.server_file),
            },
        }
        (folder / "cassandra.yaml").write_text(yaml.safe_dump(config))
        (folder / "logback.xml").write_text(_LOGBACK)
        properties = {
            "cassandra.config": (folder / "cassandra.yaml").as_uri(),
            "cassandra.storagedir": folder / "data",
            "cassandra-foreground": "yes",
            "cassandra.skip_wait_for_gossip_to_settle": 0,
            "cassandra.superuser_setup_delay_ms": 0,
            "logback.configurationFile": folder / "logback.xml",
        }
        return [
            *java(classpath, "4g" if self.for_speed else "1g", self.for_speed, _old_java()),
            f"-javaagent:{next(classpath.glob('*jamm-*.jar'))}",
            *(
                f"--add-opens={m}/{p}=ALL-UNNAMED"
                for m, names in _OPENED.items()
                for p in names.split()
            ),
            *(f"-D{name}={value}" for name, value in properties.items()),
            "org.apache.cassandra.service.CassandraDaemon",
        ]

    def is_ready(self) -> bool:
        if is_listening(self._port):
            self.connect().cluster.shutdown()
            return True
        return False

    @property
    def settings(self) -> dict[str, str]:
        """What a connector needs to log in."""
        url = urlsplit(f"//{self.address}")
        settings = {"nodes": f"{url.hostname}:{url.port or 9042}"}
        if url.username and url.password:
            settings["auth.mechanism"] = "basic"
            settings |= {"auth.basic.username": url.username, "auth.basic.password": url.password}
        return settings

    def connect(self) -> Any:
        """A session whose rows are dicts. End it with `session.cluster.shutdown()`."""
        logging.getLogger("cassandra").setLevel(logging.CRITICAL)
        url = urlsplit(f"//{self.address}")
        profile = ExecutionProfile(RoundRobinPolicy(), request_timeout=60, row_factory=dict_factory)
        cluster = Cluster(
            [url.hostname],
            url.port or 9042,
            auth_provider=PlainTextAuthProvider(url.username, url.password),
            protocol_version=4,
            execution_profiles={EXEC_PROFILE_DEFAULT: profile},
            schema_metadata_enabled=False,
        )
        return cluster.connect()


def new_keyspace(session: Any) -> str:
    """Creates a keyspace, and makes it the session's."""
    name = f"test_{uuid.uuid4().hex[:12]}"
    replication = "{'class': 'SimpleStrategy', 'replication_factor': 1}"
    session.execute(f"CREATE KEYSPACE {name} WITH replication = {replication}")
    session.set_keyspace(name)
    return name
