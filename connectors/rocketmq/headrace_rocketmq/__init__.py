"""Reads a RocketMQ topic as a member of a consumer group, and writes to topics."""

from headrace import Connector, Lazy
from headrace_rocketmq.config import RocketDestinationConfig, RocketSourceConfig

_EXTRA = "headrace[rocketmq]"

connector = Connector(
    name="rocketmq",
    summary="Reads from and writes to RocketMQ topics.",
    source=Lazy("headrace_rocketmq.source:RocketSource", RocketSourceConfig, _EXTRA),
    destination=Lazy(
        "headrace_rocketmq.destination:RocketDestination", RocketDestinationConfig, _EXTRA
    ),
)
