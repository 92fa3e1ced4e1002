"""The request layer of RocketMQ's Java client, and what its errors mean.

The consumers and producers above that layer skip expired and corrupt messages in silence, and drop
commits after a rebalance, so they are not used.
"""

import contextlib
import logging
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import jpype

from headrace import Fatal, Retry
from headrace.component import Context
from headrace.jvm import Libraries, machine
from headrace.jvm.machine import explain, java
from headrace_rocketmq.config import Connection
from headrace_rocketmq.position import Queue

log = logging.getLogger(__name__)

LIBRARIES = Libraries(
    ("org.apache.rocketmq:rocketmq-client:5.5.1",),
    without=(
        "org.rocksdb:rocksdbjni",
        "org.apache.rocketmq:rocketmq-rocksdb",
        "io.grpc:grpc-netty-shaded",
        "io.github.aliyunmq:rocketmq-logback-classic",  # it writes files under the home folder
    ),
)
_OPTIONS = (
    "-Drocketmq.serialize.type=ROCKETMQ",  # binary headers, which are quicker than JSON
    "-Drocketmq.log.level=off",  # for a "jvm.jars" that does have the logger
)

_NO_PERMISSION, _NO_TOPIC, _NO_GROUP = 16, 17, 26
_PAUSED = ("forbidden", "subscription group no permission")
"""What a broker says when an operator has closed it, a topic or a group for a while."""
_READABLE, _WRITABLE = 4, 2
_PARTING_MS = 500


def rocketmq(name: str) -> Any:
    return java(f"org.apache.rocketmq.{name}")


def protocol(name: str, **fields: object) -> Any:
    """A new object of the protocol. `QueueId=1` calls `setQueueId(1)`."""
    made = rocketmq(f"remoting.protocol.{name}")()
    for field, value in fields.items():
        getattr(made, f"set{field}")(value)
    return made


def reserved_properties() -> frozenset[str]:
    """The names that mean something to a broker."""
    known = map(str, rocketmq("common.message.MessageConst").STRING_HASH_SET)
    return frozenset((*known, "INNER_MULTI_DISPATCH", "INNER_NUM", "INNER_BASE", "__LITE_TOPIC"))


def refusal(code: int, remark: object) -> Fatal | Retry:
    """What to raise for a broker's answer."""
    said = f"RocketMQ answers: {' '.join(str(remark).split())} (code {code})"
    if code == _NO_GROUP:
        return Fatal(f"{said}; create the group, as the broker does not do so by itself")
    if code == _NO_PERMISSION and not any(words in said for words in _PAUSED):
        return Fatal(f'{said}; check "accessKey", "secretKey" and the permissions')
    return Retry(said)


@contextlib.contextmanager
def translating() -> Iterator[None]:
    """Turns Java's exceptions into instructions."""
    try:
        yield
    except jpype.JException as error:
        if isinstance(error, rocketmq("client.exception.MQBrokerException")):
            raise refusal(error.getResponseCode(), error.getErrorMessage()) from None
        if machine.is_caused_by(error, "java.lang.LinkageError"):
            raise Fatal(explain(error)) from None
        raise Retry(f"RocketMQ is unavailable: {explain(error)}") from None


class Route(NamedTuple):
    """Where a topic is. It is empty for a topic that no running master has."""

    addresses: dict[str, str]
    readable: dict[str, int]
    writable: dict[str, int]
    """These two say how many queues each broker has."""


def queues_of(counts: dict[str, int]) -> list[Queue]:
    """In the order in which Java's clients sort them."""
    return [Queue(broker, n) for broker, count in sorted(counts.items()) for n in range(count)]


class Client:
    """It needs `start_java` first. Its methods raise Java's exceptions; see `translating`."""

    def __init__(self, config: Connection, name: str, callback_threads: int | None = None) -> None:
        self.name, self.timeout_ms = name, 3000
        settings = rocketmq("client.ClientConfig")()
        # Without an address, the client would ask a host on the internet for one.
        settings.setNamesrvAddr(";".join(config.name_servers))
        if callback_threads:
            settings.setClientCallbackExecutorThreads(callback_threads)
        login = None
        if config.secret_key:
            keys = rocketmq("acl.common.SessionCredentials")(config.access_key, config.secret_key)
            login = rocketmq("acl.common.AclClientRPCHook")(keys)
        instance = rocketmq("client.impl.factory.MQClientInstance")(settings, 0, name, login)
        # It gathers statistics, on a thread that would outlast `close`.
        instance.getScheduledExecutorService().shutdownNow()
        self.api = instance.getMQClientAPIImpl()
        self.api.start()
        self._name_servers = config.name_servers
        self._routes: dict[str, Route] = {}
        self._invoke = self.api.getRemotingClient().invoke
        self._command = rocketmq("remoting.protocol.RemotingCommand").createRequestCommand

    def request(self, code: int, header: Any = None) -> Any:
        return self._command(code, header)

    def send(self, address: str, request: Any, timeout_ms: int) -> Any:
        """Returns a Java future of the reply. It fails a second or two after the timeout."""
        return self._invoke(address, request, timeout_ms)

    def route(self, topic: str) -> Route:
        """While no name server answers, the last route stands, as the brokers can still be up."""
        try:
            self._routes[topic] = self._find_route(topic)
        except Retry as outage:
            if topic not in self._routes:
                raise
            log.warning('%s; going on with the known queues of "%s"', outage, topic)
        return self._routes[topic]

    def hurry(self) -> None:
        """For the last calls, which must not hold up a stop."""
        self.timeout_ms = _PARTING_MS

    def close(self) -> None:
        """The connections close at once, but one of the client's threads takes seconds to end."""
        threading.Thread(target=self.api.shutdown, daemon=True).start()

    def _find_route(self, topic: str) -> Route:
        route = Route({}, {}, {})
        if not (found := self._look_up(topic)):
            return route
        if found.getTopicQueueMappingByBroker():
            raise Fatal(f'"{topic}" is a static topic, and only normal topics are supported')
        masters = {
            str(broker.getBrokerName()): broker.getBrokerAddrs().get(jpype.JLong(0))
            for broker in found.getBrokerDatas()
        }
        for queues in found.getQueueDatas():
            if address := masters.get(broker := str(queues.getBrokerName())):
                route.addresses[broker] = str(address)
                if queues.getPerm() & _READABLE and (count := queues.getReadQueueNums()):
                    route.readable[broker] = int(count)
                if queues.getPerm() & _WRITABLE and (count := queues.getWriteQueueNums()):
                    route.writable[broker] = int(count)
        return route

    def _look_up(self, topic: str) -> Any:
        """After a failure, the client turns to the next name server."""
        for others in reversed(range(len(self._name_servers))):
            try:
                return self.api.getTopicRouteInfoFromNameServer(topic, self.timeout_ms)
            except rocketmq("client.exception.MQClientException") as error:
                if error.getResponseCode() != _NO_TOPIC:
                    raise
                break
            except rocketmq("remoting.exception.RemotingException") as error:
                if not others:
                    servers = ", ".join(self._name_servers)
                    raise Retry(f"no name server answers at {servers}: {explain(error)}") from None
        return None


def start_java(config: Connection, context: Context) -> None:
    machine.start(config, LIBRARIES, *_OPTIONS, closing=context.closing)
    # On its first use, the logging facade prints that it has no logger.
    system = java("java.lang.System")
    errors = system.err
    system.setErr(java("java.io.PrintStream")(java("java.io.OutputStream").nullOutputStream()))
    try:
        rocketmq("logging.org.slf4j.LoggerFactory").getILoggerFactory()
    finally:
        system.setErr(errors)
