"""What Debezium is told: the user's settings, over defaults that lose and change nothing."""

import zlib

from headrace_debezium.config import DebeziumConfig
from headrace_debezium.unavailable import PLACEHOLDER

_DEFAULTS = {
    "topic.prefix": "headrace",
    "heartbeat.interval.ms": "1000",
    "tombstones.on.delete": "false",
    "skipped.operations": "none",  # or a truncate would pass unnoticed
    "poll.interval.ms": "20",
    "max.queue.size.in.bytes": str(2**26),
    # As text, a decimal can be NaN too. Its column's type then tells it from other text.
    "decimal.handling.mode": "string",
    "datatype.propagate.source.type": ".*",
    "include.unknown.datatypes": "true",
    "event.converting.failure.handling.mode": "fail",
}
_BINLOG = {
    "bigint.unsigned.handling.mode": "precise",
    "enable.time.adjuster": "false",
    "connect.keep.alive.interval.ms": "20000",  # a silent binlog is noticed within two of these
    # Debezium's limit on a query is kept by the server, so a silent connection would escape it.
    "driver.socketTimeout": "600000",
}
_BY_DATABASE = {
    "postgresql": {
        "plugin.name": "pgoutput",
        "interval.handling.mode": "string",  # as a number, a month would be 30.4 days
        "slot.retry.delay.ms": "200",
    },
    "mysql": _BINLOG,
    "mariadb": _BINLOG,
    "oracle": {"interval.handling.mode": "string"},
}
_FIXED = {
    # Its own restarts would go back to the last commit, and know nothing of our back-off.
    "errors.max.retries": "0",
    "retriable.restart.connector.wait.ms": "1",
    "unavailable.value.placeholder": PLACEHOLDER,
}
_ON_FAILURE = {"SKIP": "warn", "MUTE": "skip"}


def properties(config: DebeziumConfig, connector_id: str) -> dict[str, str]:
    derived = {
        "name": connector_id,
        "connector.class": config.connector_class,
        "event.processing.failure.handling.mode": _ON_FAILURE.get(config.on_record_fail, "fail"),
    }
    if config.database in ("mysql", "mariadb"):  # a server drops one of two replicas with one id
        derived["database.server.id"] = str(2**30 + zlib.crc32(connector_id.encode()) % 2**30)
    if config.database == "postgresql":
        derived["slot.name"] = f"headrace_{zlib.crc32(connector_id.encode()):08x}"
        if "message.prefix.include.list" not in config.debezium:
            derived["message.prefix.exclude.list"] = ".*"
    own = {name: str(text) for name, text in config.debezium.items()}
    return _DEFAULTS | _BY_DATABASE.get(config.database, {}) | derived | own | _FIXED
