"""One ActiveMQ broker, with OpenWire for JMS clients and STOMP for the tests' own.

Maven has the broker only as a library, so this file is also the program that runs it.
"""

import socket
import sys
from collections.abc import Sequence
from pathlib import Path

from headrace.jvm import JvmConfig, Libraries
from tests.services.base import Service, free_ports, is_listening

VERSION = "6.4.1"
USER, PASSWORD = "tester", "correct-horse"
JMS = f"org.apache.camel:camel-jms,org.apache.activemq:activemq-client:{VERSION}"
"""What the camel connector needs to reach it."""

_PARTS = "broker", "kahadb-store", "stomp"
_LIBRARIES = Libraries(
    (
        *(f"org.apache.activemq:activemq-{part}:{VERSION}" for part in _PARTS),
        "org.slf4j:slf4j-simple:2.0.20",
    )
)


class ActiveMQ(Service):
    """Its `address` has three ports in a row: OpenWire's, STOMP's, and one that counts queues."""

    name = "activemq"

    @staticmethod
    def install() -> Path:
        return _LIBRARIES.resolve()

    def prepare(self, folder: Path) -> Sequence[str | Path]:
        self.install()
        ports = [str(port) for port in free_ports(3)]
        self.address = ":".join(["127.0.0.1", *ports])
        options = "" if self.for_speed else "-XX:TieredStopAtLevel=1"
        root = f"PYTHONPATH={Path(__file__).parents[2]}"
        return ["env", root, sys.executable, "-m", __name__, options, *ports]

    def is_ready(self) -> bool:
        return is_listening(self._port(2))

    @property
    def url(self) -> str:
        return f"tcp://127.0.0.1:{self.port}"

    @property
    def port(self) -> int:
        return self._port(0)

    @property
    def stomp_port(self) -> int:
        return self._port(1)

    def settings(self, endpoint: str) -> dict[str, str]:
        """Of the camel connector."""
        return {
            "camelRoute": endpoint,
            "jvm.dependencies": JMS,
            "component.connectionFactory": "#class:org.apache.activemq.ActiveMQConnectionFactory",
            "component.connectionFactory.brokerURL": self.url,
            "component.username": USER,
            "component.password": PASSWORD,
        }

    def size(self, queue: str) -> int:
        """How many messages the queue has that are not acknowledged."""
        with socket.create_connection(("127.0.0.1", self._port(2)), timeout=30) as counter:
            counter.sendall(queue.encode())
            return int(counter.recv(100))

    def _port(self, index: int) -> int:
        return int(self.address.split(":")[1 + index])


def _serve(options: str, openwire: str, stomp: str, counting: str) -> None:
    from headrace.jvm.machine import java, start

    start(JvmConfig(jvm_options=options), _LIBRARIES, "-Dactivemq.idgenerator.localport=1")
    broker = java("org.apache.activemq.broker.BrokerService")()
    broker.setUseJmx(False)
    broker.setAdvisorySupport(False)
    # The journal outlasts a kill of the process without this, and the disk is not under test.
    broker.getPersistenceAdapter().setJournalDiskSyncStrategy("never")
    logins = java("org.apache.activemq.security.SimpleAuthenticationPlugin")()
    logins.setUserPasswords(java("java.util.Map").of(USER, PASSWORD))
    logins.setUserGroups(java("java.util.Map").of(USER, java("java.util.Set").of()))
    broker.setPlugins([logins])
    broker.addConnector(f"tcp://127.0.0.1:{openwire}?wireFormat.maxFrameSize=2000000")
    broker.addConnector(f"stomp://127.0.0.1:{stomp}")
    broker.start()
    with socket.create_server(("127.0.0.1", int(counting))) as server:
        while True:
            with server.accept()[0] as client:
                if name := client.recv(1000).decode():
                    key = java("org.apache.activemq.command.ActiveMQQueue")(name)
                    queue = broker.getRegionBroker().getDestinationMap().get(key)
                    size = queue.getDestinationStatistics().getMessages().getCount() if queue else 0
                    client.sendall(str(size).encode())


if __name__ == "__main__":
    _serve(*sys.argv[1:])
