"""Takes messages from a JMS endpoint in a session of our own.

Camel's consumer acknowledges a message when its route returns, so it could safely have only one in
flight. Camel still supplies the connection and the destination, and maps the messages.
"""

import contextlib
import secrets
import time
from pathlib import Path
from typing import Any

import jpype

from headrace import ConfigError, Fatal, Retry
from headrace.folder import Note
from headrace.jvm.columns import Column, drain, given, method
from headrace.jvm.machine import explain, is_caused_by, java
from headrace.record import Data
from headrace_camel.camel import Camel
from headrace_camel.config import CamelSourceConfig
from headrace_camel.messages import UNREADABLE, Messages, Taken, size_of, why_unreadable

_MOST_HELD = 2000  # ActiveMQ slows down as more are unacknowledged
_MOST_HELD_BYTES = 32 * 2**20
_MOST_AT_ONCE = 1000
_GATHER_SECONDS = 0.005
_MOST_GATHERINGS = 8
_ILLEGAL_STATE = "jakarta.jms.IllegalStateException"
_OPTIONS = (
    "clientId",
    "connectionFactory",
    "deserializationFilter",
    "destinationResolver",
    "durableSubscriptionName",
    "headerFilterStrategy",
    "includeAllJMSXProperties",
    "jmsKeyFormatStrategy",
    "messageConverter",
    "objectMessageEnabled",
    "password",
    "selector",
    "username",
)


class JmsIntake:
    """JMS acknowledges all that a session has received, so that waits until all of it is acked."""

    def __init__(
        self,
        camel: Camel,
        endpoint: Any,
        messages: Messages,
        config: CamelSourceConfig,
        folder: Path,
    ) -> None:
        _check_options(camel, config)
        self._camel, self._messages = camel, messages
        self._unacked = self._count = self._bytes = 0
        self._has_unsent = False
        """Whether the session may have received a message that has not become a record."""
        self._last: Any = None
        session, self._consumer = _subscribe(camel, endpoint, folder)
        kinds = "jakarta.jms.Message", "jakarta.jms.Session"
        create = method("org.apache.camel.component.jms.JmsEndpoint", "createExchange", *kinds)
        self._exchange = Column(given(create.bindTo(endpoint), session))
        receive = method("jakarta.jms.MessageConsumer", "receiveNoWait")
        self._drain = drain(receive.bindTo(self._consumer))

    @property
    def is_idle(self) -> bool:
        return True  # closing the connection is what gives unacknowledged messages back

    def take(self, limit: int, timeout: float) -> Taken:
        room = min(limit, _MOST_AT_ONCE, _MOST_HELD - self._count)
        if room <= 0 or self._bytes >= _MOST_HELD_BYTES:
            return Taken()
        self._has_unsent = True
        try:
            taken = self._camel.call(lambda: self._receive(room, timeout))
        except jpype.JException as error:
            raise Retry(explain(error)) from None
        self._has_unsent = False
        self._unacked += len(taken.bodies)
        self._count += len(taken.bodies)
        self._bytes += sum(map(size_of, taken.bodies))
        return taken

    def complete(self, count: int) -> None:
        self._unacked -= count
        if not (self._unacked or self._has_unsent):
            self._count = self._bytes = 0
            try:
                self._camel.call(self._last.acknowledge)
            except jpype.JException as error:
                raise Retry(explain(error)) from None

    def _receive(self, room: int, wait: float) -> Taken:
        milliseconds = int(wait * 1000)  # with 0, `receive` would never return
        first = (
            self._consumer.receive(milliseconds) if milliseconds else self._consumer.receiveNoWait()
        )
        if first is None:
            return Taken()
        received = java("java.util.ArrayList")()
        received.add(first)
        received.addAll(self._drain(room - 1))
        # Several at once mean a rush, in which a batch costs far more than a record.
        for _ in range(_MOST_GATHERINGS):
            if not 1 < (count := received.size()) < room:
                break
            time.sleep(_GATHER_SECONDS)
            if not received.addAll(self._drain(room - count)):
                break
        self._last = received.get(received.size() - 1)
        exchanges = self._exchange.objects(received)
        try:
            return Taken(exchanges, self._messages.bodies(exchanges))
        except UNREADABLE:
            return self._one_by_one(received, exchanges)

    def _one_by_one(self, received: Any, exchanges: Any) -> Taken:
        bodies: list[Data] = []
        unreadable = {}
        for index, (message, exchange) in enumerate(zip(received, exchanges, strict=True)):
            try:
                bodies.append(self._messages.body_of(exchange))
            except UNREADABLE as error:
                if isinstance(error, jpype.JException) and is_caused_by(error, _ILLEGAL_STATE):
                    raise
                unreadable[index] = why_unreadable(error)
                bodies.append(_content_of(message, unreadable[index]))
        return Taken(exchanges, bodies, unreadable)


def _content_of(message: Any, reason: str) -> bytes:
    """JMS itself has no way to the bytes, and to acknowledge without them would lose them."""
    if not hasattr(message, "getContent"):  # ActiveMQ's
        advice = 'move it away on the broker, or leave it out with the option "selector"'
        raise Fatal(f"message {message.getJMSMessageID()}: {reason}; {advice}")
    if (content := message.getContent()) is None:
        return b""
    start = content.getOffset()
    return bytes(content.getData())[start : start + content.getLength()]


def _check_options(camel: Camel, config: CamelSourceConfig) -> None:
    """The options of Camel's own consumer would have no effect."""
    usable = {name.lower() for name in _OPTIONS}
    unusable = {name.lower(): name for name in camel.manual.get("properties", ())}
    given_in = dict.fromkeys(config.uri.options, "camelRoute")
    given_in |= {name.lower(): f"component.{name}" for name in config.component}
    for name, where in given_in.items():
        if name in unusable and name not in usable:
            how = "the source acknowledges messages itself, in one session"
            advice = f"the options that apply are {', '.join(_OPTIONS)}"
            raise ConfigError({where: f"{unusable[name]} is not used, as {how}; {advice}"})


def _claim_own_id(connection: Any, folder: Path) -> None:
    """A broker admits one connection for an id.

    So a new one cannot read past the messages that a lost one still holds.
    """
    note = Note(folder, "client")
    if (name := note.load()) is None:
        note.save(name := f"headrace-{secrets.token_hex(8)}")
    with contextlib.suppress(java(_ILLEGAL_STATE)):  # a pool's connections take none
        connection.setClientID(str(name))


def _subscribe(camel: Camel, endpoint: Any, folder: Path) -> tuple[Any, Any]:
    """Returns a session and its consumer."""
    is_topic, subscription = endpoint.isPubSubDomain(), endpoint.getDurableSubscriptionName()
    if is_topic and subscription is None:
        advice = "add the options durableSubscriptionName and clientId"
        raise ConfigError({"camelRoute": f"a topic keeps nothing for a stopped reader: {advice}"})
    factory = endpoint.getConfiguration().getOrCreateListenerConnectionFactory()
    connection = factory.createConnection()
    camel.closers.append(connection.close)
    if endpoint.getClientId() is not None:
        connection.setClientID(endpoint.getClientId())
    elif not is_topic and connection.getClientID() is None:
        _claim_own_id(connection, folder)
    connection.start()
    session = connection.createSession(False, java("jakarta.jms.Session").CLIENT_ACKNOWLEDGE)
    resolver = endpoint.getDestinationResolver()
    if resolver is None:
        resolver = java("org.springframework.jms.support.destination.DynamicDestinationResolver")()
    destination = resolver.resolveDestinationName(session, endpoint.getDestinationName(), is_topic)
    selector = jpype.JObject(endpoint.getSelector(), "java.lang.String")  # a null needs its type
    if is_topic:
        consumer = session.createDurableSubscriber(destination, subscription, selector, False)
    else:
        consumer = session.createConsumer(destination, selector)
    return session, consumer
