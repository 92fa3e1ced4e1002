"""From the settings of our Kafka source to the options of Spark's, which has Java's client."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from headrace import ConfigError, Problems, Secret
from headrace.kafka.client import check_properties
from headrace.kafka.config import KafkaSourceConfig
from headrace_host.errors import InvalidPipeline
from headrace_host.pipelines import ConnectorSpec

_MESSAGES_PER_BATCH = 100_000
_SECURITY = "org.apache.kafka.common.security"
_LEAVE_OUT = "leave it out, or run without --spark"
_SHARED = (
    "bootstrap.servers",
    "check.crcs",
    "client.id",
    "client.rack",
    "connections.max.idle.ms",
    "fetch.max.bytes",
    "fetch.min.bytes",
    "isolation.level",
    "max.partition.fetch.bytes",
    "metadata.max.age.ms",
    "reconnect.backoff.max.ms",
    "reconnect.backoff.ms",
    "retry.backoff.ms",
    "socket.connection.setup.timeout.ms",
)
_IN_JAVA = {
    **{name: name for name in _SHARED},
    "fetch.wait.max.ms": "fetch.max.wait.ms",
    "fetch.message.max.bytes": "max.partition.fetch.bytes",
}
# The config has checked these, and they mean the same with Spark.
_HEEDED = (
    "auto.offset.reset",
    "enable.auto.commit",
    "enable.auto.offset.store",
    "enable.partition.eof",
    "group.id",
)


@dataclass(frozen=True)
class Topics:
    """One source, as Spark is to read it."""

    source: ConnectorSpec
    config: KafkaSourceConfig
    pattern: str
    """Python and Java read it alike."""
    options: dict[str, str]

    def __repr__(self) -> str:
        return f"Topics({self.pattern!r})"  # the options have secrets


def translate(source: ConnectorSpec) -> Topics:
    """Raises InvalidPipeline for wrong settings, and for those that Spark cannot follow."""
    given = {name.strip().removeprefix("parameter.") for name, v in source.settings.items() if v}
    try:
        config = KafkaSourceConfig.parse(source.settings)
        check_properties("consumer", config.consumer)
        if problems := dict(_refusals(config, given)):
            raise ConfigError({name: f"with --spark, {why}" for name, why in problems.items()})
        properties = dict(_properties(config))
    except ConfigError as error:
        raise InvalidPipeline(
            *(
                f"{source.setting_origins.get(name, source.origin)}: "
                f'connector "{source.id}": setting "{name}": {why}'
                for name, why in error.problems.items()
            )
        ) from None
    # Spark fails on a named topic that does not exist yet, and waits for one that matches.
    names = [*map(re.escape, config.topics), *filter(None, [config.topic_pattern])]
    pattern = f"^(?!__)(?:{'|'.join(names)})$"
    limit = config.commit_offsets_size if "commitOffsetsSize" in given else _MESSAGES_PER_BATCH
    options = {
        "subscribePattern": pattern,
        "includeHeaders": "true",
        "failOnDataLoss": str(not config.skip_missing).lower(),
        "maxOffsetsPerTrigger": str(max(1, limit)),
        **{f"kafka.{name}": text for name, text in properties.items()},
    }
    return Topics(source, config, pattern, options)


def _refusals(config: KafkaSourceConfig, given: Collection[str]) -> Problems:
    if config.insecure_skip_verify:
        yield "insecureSkipVerify", 'certificates are always verified; give the one in "caCert"'
    if config.sasl_mechanism == "OAUTHBEARER":
        advice = "log in with SCRAM, PLAIN or a client certificate, or run without --spark"
        yield "saslMechanism", f"Kafka's client cannot take Headrace's tokens; {advice}"
    if "commitOffsetsDelay" in given:
        advice = '"commitOffsetsSize" and "sdk.batch.delay" shape those'
        yield "commitOffsetsDelay", f"offsets are committed after each micro-batch; {advice}"
    if not config.retry_group_join_errors:
        yield "retryGroupJoinErrors", "no group is joined; see --max-restarts"
    if re.search(r"&&|\[[^\]]*\[", config.topic_pattern):
        yield "topicPattern", "a set cannot have && or [, which Java reads in another way"
    for name in sorted(config.consumer.keys() - {*_IN_JAVA, *_HEEDED}):
        advice = _LEAVE_OUT
        if name.startswith(("ssl.", "sasl.", "security.", "enable.ssl.")):
            advice = 'use "tls.enabled", "caCert", "clientCert" and "saslMechanism"'
        yield f"consumer.{name}", f"Java's client reads the topic and has no use for this; {advice}"


def _properties(config: KafkaSourceConfig) -> Iterator[tuple[str, str]]:
    """A later one replaces an earlier."""
    yield "bootstrap.servers", ",".join(config.servers)
    yield "client.id", config.client_id
    yield "security.protocol", config.client_properties()["security.protocol"].upper()
    yield "isolation.level", "read_committed"  # librdkafka's default, and not Java's
    yield "fetch.max.wait.ms", str(config.poll_timeout_ms)
    yield "reconnect.backoff.max.ms", "2000"
    yield "enable.metrics.push", "false"
    if config.ca_cert:
        yield "ssl.truststore.type", "PEM"
        yield "ssl.truststore.certificates", config.ca_cert
    if config.client_key:
        yield "ssl.keystore.type", "PEM"
        yield "ssl.keystore.certificate.chain", config.client_cert
        yield "ssl.keystore.key", _as_pkcs8(config.client_key)
    if config.sasl_mechanism:
        module = "plain.Plain" if config.sasl_mechanism == "PLAIN" else "scram.Scram"
        user, password = _quoted(config.sasl_username), Secret(_quoted(config.sasl_password or ""))
        login = f"{_SECURITY}.{module}LoginModule required username={user} password={password};"
        yield "sasl.mechanism", config.sasl_mechanism
        yield "sasl.jaas.config", login
    for name, text in config.consumer.items():
        if name in _IN_JAVA:
            yield _IN_JAVA[name], text


def _quoted(text: str) -> str:
    """As Java's StreamTokenizer reads a string."""
    escapes = {"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r"}
    return f'"{text.translate(str.maketrans(escapes))}"'


def _as_pkcs8(key: str) -> Secret:
    """Java reads no other form."""
    try:
        loaded = serialization.load_pem_private_key(key.encode(), None)
    except ValueError, TypeError, UnsupportedAlgorithm:
        raise ConfigError({"clientKey": "must be a key as PEM text, not encrypted"}) from None
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return Secret(loaded.private_bytes(*form, serialization.NoEncryption()).decode())
