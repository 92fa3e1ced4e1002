"""A RocketMQ name server, and brokers that register with it."""

import contextlib
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from tests.services.base import Service, free_ports, is_listening
from tests.services.java import jars, java, write_properties

VERSION = "5.5.1"
ACCESS_KEY, SECRET_KEY = "tester", "correct-horse"
LOCK_SECONDS = 6
"""How long a queue's lock lasts, in place of a minute."""
QUICK_START = (
    "-XX:TieredStopAtLevel=1",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    "-Dfastjson2.creator=reflect",
)
"""Options that halve the cost of starting a JVM."""

_AUTHENTICATION = "org.apache.rocketmq.auth.authentication.provider"
WITH_LOGIN = {
    "authenticationEnabled": "true",
    "authenticationProvider": f"{_AUTHENTICATION}.DefaultAuthenticationProvider",
    "authenticationMetadataProvider": f"{_AUTHENTICATION}.LocalAuthenticationMetadataProvider",
    "initAuthenticationUser": json.dumps({"username": ACCESS_KEY, "password": SECRET_KEY}),
}


def _homed(folder: Path) -> list[str]:
    """Keeps the logs in the folder."""
    return [f"-Drocketmq.home.dir={folder}", f"-Duser.home={folder}"]


class NameServer(Service):
    name = "rocketmq-nameserver"

    @staticmethod
    def install() -> Path:
        return jars(*(f"org.apache.rocketmq:rocketmq-{p}:{VERSION}" for p in ("broker", "namesrv")))

    def prepare(self, folder: Path) -> Sequence[str | Path]:
        (self._port,) = free_ports(1)
        self.address = f"127.0.0.1:{self._port}"
        properties = {"bindAddress": "127.0.0.1", "listenPort": self._port}
        config = write_properties(folder / "server.properties", properties)
        command = [*java(self.install(), "96m", for_speed=True), *QUICK_START, *_homed(folder)]
        return [*command, "org.apache.rocketmq.namesrv.NamesrvStartup", "-c", config]

    def is_ready(self) -> bool:
        return is_listening(self._port)


class RocketMQ(Service):
    """A broker. `address` is its name server's, which stays up when the broker is killed."""

    name = "rocketmq"

    def __init__(
        self,
        *,
        for_speed: bool = False,
        beside: RocketMQ | None = None,
        properties: Mapping[str, object] = {},
    ) -> None:
        """`beside` is a broker whose name server this one shares."""
        super().__init__(for_speed=for_speed)
        self._beside, self._properties = beside, properties
        self._cleanup = contextlib.ExitStack()

    install = staticmethod(NameServer.install)

    def prepare(self, folder: Path) -> Sequence[str | Path]:
        self.address = (self._beside or self._cleanup.enter_context(NameServer())).address
        port, replication = free_ports(2)
        while is_listening(port - 2) or replication == port - 2:  # which it takes as well
            port, replication = free_ports(2)
        self.port, self._log = port, folder / "server.log"
        properties = {
            "brokerName": "second" if self._beside else "first",
            "namesrvAddr": self.address,
            "fetchNamesrvAddrByAddressServer": "false",
            "metricsExporterType": "DISABLE",
            **dict.fromkeys(("bindAddress", "brokerIP1", "brokerIP2"), "127.0.0.1"),
            "listenPort": port,
            "haListenPort": replication,
            "storePathRootDir": folder / "data",
            "timerWheelEnable": "false",
            # Or a busy machine would have it turn requests away.
            "brokerFastFailureEnable": "false",
            "osPageCacheBusyTimeOutMills": 60_000,
            "diskMaxUsedSpaceRatio": 95,
            **({} if self.for_speed else _SMALL),
            **self._properties,
        }
        config = write_properties(folder / "server.properties", properties)
        options = ["-Xmx1g", "-XX:+UseParallelGC", *(() if self.for_speed else QUICK_START)]
        lock = f"-Drocketmq.broker.rebalance.lockMaxLiveTime={LOCK_SECONDS * 1000}"
        launcher = Path(__file__).with_name("rocketmq_broker.py")
        return [sys.executable, launcher, self.install(), config, *options, *_homed(folder), lock]

    def start(self) -> None:
        self._log.unlink(missing_ok=True)
        super().start()

    def is_ready(self) -> bool:
        return "boot success" in self._log.read_text()

    def __exit__(self, *exception: object) -> None:
        with self._cleanup:
            super().__exit__(*exception)


_SMALL = {
    "mappedFileSizeCommitLog": 2**24,
    "mappedFileSizeConsumeQueue": 200_000,
    "maxHashSlotNum": 10_000,
    "maxIndexNum": 400_000,
}
