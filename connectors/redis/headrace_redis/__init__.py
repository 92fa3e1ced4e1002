"""Reads and writes Redis streams, channels and keys."""

from headrace import Connector, Lazy
from headrace_redis.config import RedisDestinationConfig, RedisSourceConfig

_EXTRA = "headrace[redis]"

connector = Connector(
    name="redis",
    summary="Reads streams, channels and the changes of keys; writes streams, channels and keys.",
    source=Lazy("headrace_redis.source.source:RedisSource", RedisSourceConfig, _EXTRA),
    destination=Lazy(
        "headrace_redis.destination.destination:RedisDestination", RedisDestinationConfig, _EXTRA
    ),
)
