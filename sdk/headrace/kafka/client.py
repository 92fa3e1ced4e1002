"""What consumers and producers share: checking properties, reaching the cluster, and its errors."""

import logging
import logging.handlers
import re
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer

from headrace import ConfigError, Fatal, Retry
from headrace.http import Grant
from headrace.kafka.connection import EXTENSIONS

if TYPE_CHECKING:
    from headrace.http.tokens import TokenSource

log = logging.getLogger(__name__)


REQUEST_SECONDS = 10.0

_DENIED = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.SASL_AUTHENTICATION_FAILED,
    KafkaError.UNSUPPORTED_SASL_MECHANISM,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.FENCED_INSTANCE_ID,
}
# A connection that drops during a login or a handshake has the same codes as a refusal.
_REFUSED = re.compile(
    r"Authentication failed|Unsupported SASL mechanism|certificate verify failed"
    r"|certificate required|bad certificate|invalid_(token|client|scope|grant)|unauthorized_client",
    re.IGNORECASE,
)
_NOT_TEXT = r".*_cb|logger|on_commit|on_delivery|default\.topic\.config|delivery\.report\..*"


def timed_out(reason: str) -> KafkaException:
    return KafkaException(KafkaError(KafkaError._TIMED_OUT, reason))


def check_properties(prefix: str, properties: Mapping[str, str]) -> None:
    kind = Consumer if prefix == "consumer" else Producer
    problems = {
        f"{prefix}.{name}": problem
        for name, text in properties.items()
        if (problem := _judge(kind, name, text))
    }
    if problems:
        raise ConfigError(problems)


def _judge(kind: type[Consumer | Producer], name: str, text: str) -> str | None:
    """Has librdkafka try one property, in a client that has no servers to contact."""
    if re.fullmatch(_NOT_TEXT, name):
        return "cannot be set from text"
    if re.match(r"topic\.(?!metadata\.|blacklist$)", name):  # a second name for many others
        return 'must be written without "topic."'
    if name.endswith(".ms") and not re.fullmatch(r"0|-?[1-9][0-9]*", text):
        return "must be a whole number of milliseconds"  # librdkafka would read 45s as 45
    if name in ("bootstrap.servers", "metadata.broker.list"):
        return None
    warnings = logging.handlers.BufferingHandler(capacity=100)
    logger = logging.Logger(name)
    logger.addHandler(warnings)
    needed = {"group.id": "none"} if kind is Consumer else {}
    try:
        client = kind({**needed, name: text, "logger": logger})
    except KafkaException as error:
        reason = error.args[0].str()
        # Others may only be missing their companions, and are found when it is opened.
        if re.search("No such configuration|Invalid value|outside allowed|Expected|Java", reason):
            return f"{reason} (properties are librdkafka's, not Java's)"
        return None
    client.poll(0)
    client.close()
    for warning in warnings.buffer:
        if found := re.search(r"is a \w+ property", warning.getMessage()):
            return f"{found[0]}, and would have no effect here"
    return None


def _token_source(grant: Grant) -> TokenSource:
    from headrace.http.tokens import TokenSource  # slow to import, and seldom needed

    return TokenSource(grant)


class Watch:
    """Collects the errors that a client reports on its own, outside any call."""

    def __init__(self, grant: Grant | None) -> None:
        self._tokens = _token_source(grant) if grant else None
        self.brokers_down = self._has_reached = False
        self._latest = ""
        self._refusal: str | None = None
        self._broken: str | None = None

    def create[ClientT](
        self, kind: Callable[[dict[str, Any]], ClientT], properties: Mapping[str, Any]
    ) -> ClientT:
        hooks = {"error_cb": self._note, "logger": logging.getLogger("librdkafka")}
        if self._tokens:
            self._tokens.current()  # here a failure is an error, and in the client only a delay
            pairs = filter(None, properties.get(EXTENSIONS, "").split(","))
            hooks["oauth_cb"] = partial(self._token, dict(pair.split("=", 1) for pair in pairs))
        # Errors reach us through `_note`; logging each attempt as well would flood the log.
        quiet = {} if "debug" in properties else {"log_level": 2}
        try:
            return kind({**quiet, **properties, **hooks})
        except KafkaException as error:
            raise Fatal(f"Kafka's client refuses these settings: {error.args[0].str()}") from None

    def reach(self, client: Any, seconds: float = REQUEST_SECONDS) -> Any:
        """Waits for the cluster's metadata. The client must have nothing to deliver."""
        deadline = time.monotonic() + seconds
        patience = 0.25
        while True:
            try:
                metadata = client.list_topics(timeout=patience)
            except KafkaException as error:
                client.poll(0)
                self.check()
                if self.brokers_down or time.monotonic() > deadline:
                    self.fail(error.args[0])
                patience *= 2
            else:
                self.brokers_down, self._has_reached = False, True
                return metadata

    def check(self) -> None:
        if self._refusal:
            raise Fatal(f"Kafka: {self._refusal}")
        if self._broken:
            raise Retry(f"Kafka: {self._broken}")

    def fail(self, error: KafkaError, written: int = 0) -> NoReturn:
        if self._refusal or error.code() in _DENIED:
            raise Fatal(f"Kafka: {self._refusal or error.str()}")
        cause = f" ({self._latest})" if self._latest else ""
        raise Retry(f"Kafka: {error.str()}{cause}", written=written)

    def _token(self, extensions: dict[str, str], _: str) -> tuple[str, float, str, dict[str, str]]:
        """librdkafka calls this before a token ends, and again after an exception."""
        assert self._tokens
        try:
            token = self._tokens.current()
        except Fatal as refusal:
            self._refusal = str(refusal)
            raise
        except Retry as outage:
            self._latest = str(outage)
            raise
        return token.text, token.expires_at, "", extensions

    def _note(self, error: KafkaError) -> None:
        log.debug("%s", error.str())
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            self.brokers_down = True
        elif self._tokens and self._has_reached and error.code() == KafkaError._AUTHENTICATION:
            self._broken = error.str()  # the token may have ended while its server was away
        elif error.code() in _DENIED or _REFUSED.search(error.str()):
            self._refusal = error.str()
        elif error.fatal():  # to this client, which a new one can replace
            self._broken = error.str()
        else:
            self._latest = error.str()
