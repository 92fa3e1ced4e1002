"""Reads from Kafka topics as a member of a consumer group, and writes to them."""

from headrace import Connector, Lazy
from headrace.kafka.config import KafkaSourceConfig
from headrace_kafka.config import KafkaDestinationConfig

_EXTRA = "headrace[kafka]"

connector = Connector(
    name="kafka",
    summary="Reads from and writes to Kafka topics.",
    source=Lazy("headrace_kafka.source:KafkaSource", KafkaSourceConfig, _EXTRA),
    destination=Lazy("headrace_kafka.destination:KafkaDestination", KafkaDestinationConfig, _EXTRA),
)
