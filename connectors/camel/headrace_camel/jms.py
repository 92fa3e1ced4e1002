"""Takes messages from a JMS endpoint in a session of our own.

Camel's consumer acknowledges a message when its route returns, so it could safely have only one in
flight. Camel still supplies the connection and the destination, and maps the messages.
"""

from collections.abc import Sequence
from typing import Any

import jpype

from headrace import ConfigError, Fatal, Retry
from headrace.jvm.columns import Column, drain, given, method
from headrace.jvm.machine import explain, is_caused_by, java
from headrace.record import Data
from headrace_camel.camel import Camel
from headrace_camel.config import CamelSourceConfig
from headrace_camel.messages import Messages

_MOST_HELD = 2000  # ActiveMQ slows down as more are unacknowledged
_MOST_HELD_BYTES = 32 * 2**20
_MOST_AT_ONCE = 1000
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
        self, camel: Camel, endpoint: Any, messages: Messages, config: CamelSourceConfig
    ) -> None:
        _check_options(camel, config)
        self._camel, self._messages = camel, messages
        self._unacked = self._count = self._bytes = 0
        self._has_unsent = False
        """Whether the session may have received a message that has not become a record."""
        self._last: Any = None
        session, self._consumer = _subscribe(camel, endpoint)
        kinds = "jakarta.jms.Message", "jakarta.jms.Session"
        create = method("org.apache.camel.component.jms.JmsEndpoint", "createExchange", *kinds)
        self._exchange = Column(given(create.bindTo(endpoint), session))
        receive = method("jakarta.jms.MessageConsumer", "receiveNoWait")
        self._drain = drain(receive.bindTo(self._consumer))

    @property
    def is_idle(self) -> bool:
        return True  # closing the connection is what gives unacknowledged messages back

    def take(self, limit: int, timeout: float) -> tuple[Any, Sequence[Data]]:
        room = min(limit, _MOST_AT_ONCE, _MOST_HELD - self._count)
        if room <= 0 or self._bytes >= _MOST_HELD_BYTES:
            return None, []
        self._has_unsent = True
        try:
            exchanges, bodies = self._camel.call(lambda: self._receive(room, timeout))
        except jpype.JException as error:
            raise Retry(explain(error)) from None
        self._has_unsent = False
        self._unacked += len(bodies)
        self._count += len(bodies)
        self._bytes += sum(len(body) for body in bodies if body)
        return exchanges, bodies

    def complete(self, count: int) -> None:
        self._unacked -= count
        if not (self._unacked or self._has_unsent):
            self._count = self._bytes = 0
            try:
                self._camel.call(self._last.acknowledge)
            except jpype.JException as error:
                raise Retry(explain(error)) from None

    def _receive(self, room: int, wait: float) -> tuple[Any, Sequence[Data]]:
        milliseconds = int(wait * 1000)  # with 0, `receive` would never return
        first = (
            self._consumer.receive(milliseconds) if milliseconds else self._consumer.receiveNoWait()
        )
        if first is None:
            return None, []
        received = java("java.util.ArrayList")()
        received.add(first)
        received.addAll(self._drain(room - 1))
        self._last = received.get(received.size() - 1)
        try:
            exchanges = self._exchange.objects(received)
            return exchanges, self._messages.bodies(exchanges)
        except jpype.JException as error:
            if is_caused_by(error, "jakarta.jms.IllegalStateException"):  # the session is closed
                raise
            advice = 'move it away on the broker, or leave it out with the option "selector"'
            raise Fatal(f"a message cannot be read ({explain(error)}): {advice}") from None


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


def _subscribe(camel: Camel, endpoint: Any) -> tuple[Any, Any]:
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
