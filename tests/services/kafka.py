"""One Kafka node, with a plain listener and a TLS one that asks for a login."""

import subprocess
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from confluent_kafka.admin import AdminClient, NewTopic

from headrace.testing import eventually
from tests.services.base import Certificates, Service, free_ports, is_listening
from tests.services.java import LOGGER, jars, java, write_properties

VERSION = "4.4.0"
USER, PASSWORD = "tester", "correct-horse"

_SECURITY = "org.apache.kafka.common.security"


class Kafka(Service):
    name = "kafka"
    proxy: Callable[[int], int] | None = None
    """Gives the port of a proxy for a port. With it, there is a listener at `proxied_address`."""

    @staticmethod
    def install() -> Path:
        return jars(f"org.apache.kafka:kafka_2.13:{VERSION}", LOGGER)

    def prepare(self, folder: Path) -> Sequence[str | Path]:
        self._port, sasl, mutual, controller = free_ports(4)
        self.address = f"127.0.0.1:{self._port}"
        self.sasl_address, self.mutual_tls_address = f"127.0.0.1:{sasl}", f"127.0.0.1:{mutual}"
        self.certificates = Certificates(folder)
        listeners = f"PLAINTEXT://{self.address},SASL_SSL://{self.sasl_address},SSL://{self.mutual_tls_address}"
        advertised = listeners
        if self.proxy:
            (hidden,) = free_ports(1)
            self.proxied_address = f"127.0.0.1:{self.proxy(hidden)}"
            listeners += f",PROXIED://127.0.0.1:{hidden}"
            advertised += f",PROXIED://{self.proxied_address}"
        jaas = "listener.name.sasl_ssl.{}.sasl.jaas.config".format
        scram = f"{_SECURITY}.scram.ScramLoginModule required;"
        properties: dict[str, object] = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://127.0.0.1:{controller}",
            "advertised.listeners": advertised,
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PROXIED:PLAINTEXT,"
            "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL",
            "log.dirs": folder / "data",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            # Short times, so that tests of failures need not wait.
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 500,
            "broker.heartbeat.interval.ms": 300,
            "broker.session.timeout.ms": 9000 if self.for_speed else 3000,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.certificates.server_file,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.certificates.ca_file,
            "ssl.client.auth": "required",
            "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            jaas("plain"): f'{_SECURITY}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";',
            jaas("scram-sha-256"): scram,
            jaas("scram-sha-512"): scram,
            # With no validator named, the broker takes unsigned tokens.
            jaas("oauthbearer"): f"{_SECURITY}.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker";',
        }
        config = write_properties(folder / "server.properties", properties)
        command = [
            *java(self.install(), "1g", self.for_speed),
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        ]
        users = [
            f"--add-scram=SCRAM-SHA-{bits}=[name={USER},password={PASSWORD}]" for bits in (256, 512)
        ]
        storage = [
            "kafka.tools.StorageTool",
            "format",
            "-t",
            uuid.uuid4().hex[:21] + "A",
            "-c",
            str(config),
        ]
        subprocess.run([*command, *storage, *users], check=True, stdout=subprocess.DEVNULL)
        return [*command, "kafka.Kafka", config]

    def is_ready(self) -> bool:
        return is_listening(self._port) and bool(self.admin().list_topics(timeout=2).brokers)

    def admin(self) -> AdminClient:
        return AdminClient({"bootstrap.servers": self.address, "log_level": 0})

    def new_topic(self, partitions: int = 1, name: str = "", config: Mapping[str, str] = {}) -> str:
        name = name or f"topic-{uuid.uuid4().hex[:12]}"
        admin = self.admin()
        admin.create_topics([NewTopic(name, partitions, config=dict(config))])[name].result(30)
        eventually(lambda: len(admin.list_topics(name, timeout=10).topics[name].partitions))
        return name
